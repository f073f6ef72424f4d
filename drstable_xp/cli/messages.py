"""The library's messages from their parts, with flags in place of Python's arguments."""

from collections.abc import Container

from drstable_xp.errors import Argument, Message, Part, Phrase, Setting

_SAME_NAME = "accelerator convention method metric missing sample size threads threshold ties"
_FLAGS = {name: f"--{name}" for name in _SAME_NAME.split()} | {
    "embedding_metric": "--embedding-metric",
    "k": "-k",
    "memory_limit": "--memory-limit",
    "n_components": "--components",
    "n_neighbors": "--neighbors",
    "n_subsets": "--subsets",
}
# Only `consensus` has these flags. Elsewhere the original is a file, and weights are a --param.
_SETTINGS = {
    Setting("original"): "--original",
    Setting("weights", "fidelity"): "--weights fidelity",
}


def in_shell_terms(message: BaseException | str, offered: Container[str] | None = None) -> str:
    """Plain text, which may hold the user's own names, is left as it is.

    `offered` has the command's parameters. An argument with no flag among them keeps its name.
    """
    flags = {
        name: flag
        for name, flag in _FLAGS.items()
        if offered is None or flag.lstrip("-").replace("-", "_") in offered
    }
    return _spelled(Message.of(message), flags)


def _spelled(part: Part, flags: dict[str, str]) -> str:
    match part:
        case Message():
            return "".join(_spelled(x, flags) for x in part.parts)
        case Phrase():
            return _spelled(part.elsewhere, flags)
        case Argument(name):
            return "the data" if name == "X" else flags.get(name, name)
        case Setting() if part in _SETTINGS:
            return _SETTINGS[part]
        case Setting(name, value):
            start = f"{flags[name]} " if name in flags else f"--param {name}="
            return f"{start}{value or ''}".rstrip()
    return part
