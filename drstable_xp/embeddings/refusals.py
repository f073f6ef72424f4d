"""Give parts to the errors that Python and other packages raise about a method's arguments."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

from drstable_xp.errors import Argument, Message, Phrase

R = TypeVar("R")
_SIZES = re.compile(r"(?<![\w'])(n_components|n_neighbors)(?![\w'])")


def called(function: Callable[..., R], /, *args: Any, **params: Any) -> R:
    """Call a method. Python's refusal of a keyword keeps its text, and gains its parts."""
    try:
        return function(*args, **params)
    except TypeError as error:
        taken = inspect.signature(function).parameters
        is_open = any(x.kind is x.VAR_KEYWORD for x in taken.values())
        if not is_open and (unknown := [key for key in params if key not in taken]):
            plain = Message(f"{function.__name__} does not take ", Argument(unknown[0]))
            error.args = (Message(Phrase(str(error), plain)),)
        raise


def mark_sizes(error: ValueError) -> None:
    """Mark the sizes that another package's error names. It saw no file, column or id."""
    if error.args == (str(error),) and not isinstance(error.args[0], Message):
        pieces = enumerate(_SIZES.split(str(error)))
        error.args = (Message(*(Argument(x) if i % 2 else x for i, x in pieces)),)
