"""The library's messages, with flags in place of Python's arguments."""

import re

_FLAGS = {
    "embedding_metric": "--embedding-metric",
    "memory_limit": "--memory-limit",
    "n_components": "--components",
    "n_neighbors": "--neighbors",
    "n_subsets": "--subsets",
}
_PLAIN = "accelerator|convention|method|metric|sample|size|threads|threshold"
_ALONE = r"(?<![\w'\"./\\=-])(?:{})(?![\w'\"/\\:-]|\.\w)"  # not part of a name from a file
_RULES = [
    (r"^(\w+)(?:\.__init__)?\(\) got an unexpected keyword argument '(\w+)'.*",
     r"\1 does not take \2"),
    (r"give a callable(?:, an estimator,)? or one of", "choose from"),
    (rf"\b({_PLAIN}|embedding_metric)=[\"'](\w+)[\"']", r"--\1 \2"),
    (r"--embedding_metric", "--embedding-metric"),
    (r'weights="fidelity"(.*)original=', r"--weights fidelity\1--original"),
    (r'(?<![\w-])(\w+)="(\w+)"', r"--param \1=\2"),
    (rf"^({_PLAIN}) must", r"--\1 must"),
    (r"^k must", "-k must"),
    (_ALONE.format("X"), "the data"),
    (r"\bthe sparse the data", "the sparse data"),
    *((_ALONE.format(name), flag) for name, flag in _FLAGS.items()),
]  # fmt: skip


def in_shell_terms(message: object) -> str:
    text = str(message)
    for pattern, replacement in _RULES:
        text = re.sub(pattern, replacement, text)
    return text
