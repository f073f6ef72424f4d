"""The library's messages from their parts, with flags in place of Python's arguments."""

from drstable_xp.errors import Argument, Message, Part, Phrase, Setting

_SAME_NAME = "accelerator convention method metric sample size threads threshold"
_FLAGS = {name: f"--{name}" for name in _SAME_NAME.split()} | {
    "embedding_metric": "--embedding-metric",
    "k": "-k",
    "memory_limit": "--memory-limit",
    "n_components": "--components",
    "n_neighbors": "--neighbors",
    "n_subsets": "--subsets",
}
_ARGUMENTS = {**_FLAGS, "X": "the data"}
# Only `consensus` has these flags. Elsewhere the original is a file, and weights are a --param.
_SETTINGS = {
    Setting("original"): "--original",
    Setting("weights", "fidelity"): "--weights fidelity",
}


def in_shell_terms(message: BaseException | str) -> str:
    """Plain text, which may hold the user's own names, is left as it is."""
    return _spelled(Message.of(message))


def _spelled(part: Part) -> str:
    match part:
        case Message():
            return "".join(map(_spelled, part.parts))
        case Phrase():
            return _spelled(part.elsewhere)
        case Argument(name):
            return _ARGUMENTS.get(name, name)
        case Setting() if part in _SETTINGS:
            return _SETTINGS[part]
        case Setting(name, value):
            start = f"{_FLAGS[name]} " if name in _FLAGS else f"--param {name}="
            return f"{start}{value or ''}".rstrip()
    return part
