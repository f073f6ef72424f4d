"""Redirects the C functions that CuPy's Cython modules call in each other to Python ones.

A Cython module exports each function as a capsule, which holds its address and C signature.
"""

import atexit
import ctypes
import functools
import re

from .build import support_library

_signature = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def do_nothing(*arguments):
    pass


def redirect(module, **functions):
    """Replace functions of a Cython module, for its Python callers and its Cython ones."""
    for name, function in functions.items():
        setattr(module, name, function)
        if capsule := module.__pyx_capi__.get(name):
            signature = _signature(capsule)
            address = _address(capsule, signature)
            if not _library().hook(address, function, *_type_codes(signature.decode())):
                raise RuntimeError(f"the GPU emulator cannot redirect {name}")


def _type_codes(signature):
    """The result and the parameters of a C signature, in the notation of Py_BuildValue."""

    def code(c_type):
        return "O" if "*" in c_type else {"int": "i", "unsigned int": "I"}.get(c_type.strip(), "n")

    result, parameters = re.fullmatch(r"(.*?)\((.*)\)", signature).groups()
    # Cython adds parameters of its own after the declared ones.
    declared = re.sub(r"(, )?int __pyx_skip_dispatch.*|^void$", "", parameters)
    codes = "".join(code(c_type) for c_type in declared.split(",") if c_type)
    return code(result).encode(), f"({codes})".encode()


@functools.cache
def _library():
    library = support_library()
    library.hook.argtypes = ctypes.c_void_p, ctypes.py_object, ctypes.c_char, ctypes.c_char_p
    library.hook.restype = ctypes.c_bool
    atexit.register(library.retire_hooks)
    return library
