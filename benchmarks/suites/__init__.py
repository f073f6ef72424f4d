"""One module for each suite, found by its file name.

A suite has a docstring, `rows(size)` that yields `Row`s, and optionally `plot(records, path)`.
"""

import importlib
import pkgutil
from types import ModuleType

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__))


def load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
