"""What every command shares: groups of flags, and errors and warnings of one line."""

import inspect
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields, is_dataclass
from typing import Any

import typer

from drstable_xp.cli.messages import in_shell_terms

_EXPECTED = (ValueError, TypeError, OSError, ImportError, MemoryError, RuntimeError)


def say(message: object) -> None:
    """Print one line on stderr."""
    typer.echo(" ".join(str(message).splitlines()), err=True)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Prepare `function` for Typer.

    A parameter annotated with a dataclass stands for that class's fields, each a flag, and
    receives them as one instance. Its `close`, if it has one, is called at the end.
    """
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    def run(**arguments: Any) -> None:
        with warnings.catch_warnings(), ExitStack() as opened:
            warnings.showwarning = lambda message, *_, **__: say(
                f"warning: {in_shell_terms(message)}"
            )
            try:
                for name, group in groups.items():
                    arguments[name] = group(*[arguments.pop(f.name) for f in fields(group)])
                    if hasattr(group, "close"):
                        opened.callback(arguments[name].close)
                function(**arguments)
            except (typer.Exit, typer.Abort, BrokenPipeError):
                raise
            except _EXPECTED as error:
                say(f"error: {in_shell_terms(error) or type(error).__name__}")
                raise typer.Exit(1) from error
            except KeyboardInterrupt:
                say("error: interrupted")
                raise typer.Exit(130) from None

    run.__name__, run.__doc__ = function.__name__, function.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    )
    return run
