"""What the stand-ins for NVIDIA's libraries share."""

import ctypes
import importlib
import sys
import types

import numpy as np

from .hooks import do_nothing

ANY_LENGTH = ctypes.c_char * 2**40


def view(address, dtype, shape, strides=None):
    """Device memory as a NumPy array. NumPy refuses the address 0 of an empty CuPy array."""
    return np.ndarray(shape, dtype, ANY_LENGTH.from_address(address or 1), strides=strides)


class Bindings(types.ModuleType):
    """A library's bindings. Its constants are all 0, and a missing function says so."""

    def __getattr__(self, name):
        if name.isupper():
            return 0
        raise AttributeError(f"the GPU emulator has no {self.__name__}.{name}")


def replace_module(name, **members):
    """Stand in for a module that cannot be imported without one of NVIDIA's libraries."""
    module = sys.modules[name] = Bindings(name)
    vars(module).update(members)
    parent, _, child = name.rpartition(".")
    setattr(importlib.import_module(parent), child, module)


def replace_bindings(library, **functions):
    name = f"cupy_backends.cuda.libs.{library}"
    replace_module(name, create=lambda: 1, destroy=do_nothing, setStream=do_nothing, **functions)
