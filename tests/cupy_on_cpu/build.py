"""Runs g++, and keeps what it builds on disk under a hash of all that went into it."""

import ctypes
import functools
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

import cupy

HERE = Path(__file__).parent
INCLUDE = HERE / "include"

# A shadow stack would not allow threads.cpp to switch stacks.
SUPPORT_FLAGS = ("-std=c++17", "-O2", "-shared", "-fPIC", "-fcf-protection=none")
# A precompiled header is used only by a compilation with the flags that it was made with.
KERNEL_FLAGS = (
    *("-std=c++17", "-fPIC", "-fno-strict-aliasing"),
    *("-w", "-fpermissive"),  # NVRTC takes looser C++ than g++ does
    "-O1",
    *("-mfma", "-fexpensive-optimizations"),  # fuse a * b + c, as NVRTC does unless told not to
)
# Only the entry points are kept, so the module's other kernels are not compiled.
LINK_FLAGS = ("-shared", "-nostdlib", "-lgcc", "-fwhole-program")


class BuildError(Exception):
    """Holds the compiler's messages."""


def cache_folder():
    if chosen := os.environ.get("DRSTABLE_XP_EMULATOR_CACHE"):
        return Path(chosen).absolute()
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(caches, "drstable-xp", "cupy_on_cpu")


@functools.cache
def support_library():
    """The emulator's own C++. Calls keep the GIL, so only one kernel runs at a time."""
    source = "\n".join((HERE / name).read_text() for name in ("hooks.cpp", "threads.cpp"))
    path = _folder() / f"{_digest(source, SUPPORT_FLAGS)}.so"
    _build(path, source, *SUPPORT_FLAGS, f"-I{INCLUDE}")
    return ctypes.PyDLL(str(path), ctypes.RTLD_GLOBAL)  # kernels link to its symbols


def kernel_library(source, flags):
    """CUDA C++, built and loaded."""
    path = _folder() / f"{_digest(source, flags, LINK_FLAGS)}.so"
    if not path.exists():
        flags = *KERNEL_FLAGS, *LINK_FLAGS, *flags, *_include_flags()
        _build(path, source, *flags, "-include", _precompiled_header())
    return ctypes.CDLL(str(path))


def _precompiled_header():
    """Parsing CuPy's headers takes far longer than compiling a typical kernel."""
    header = _folder() / "cuda_on_cpu.h"  # g++ looks for this name plus .gch first
    source = "#include <cuda_on_cpu.h>\n"
    _build(header.with_suffix(".h.gch"), source, *KERNEL_FLAGS, *_include_flags(), name="all.h")
    return header


def _include_flags():
    return f"-I{INCLUDE}", f"-I{Path(cupy.__file__).parent / '_core' / 'include'}"


@functools.cache
def _folder():
    """One folder for each compiler, CuPy and set of headers."""
    compiler = subprocess.run(["g++", "--version"], capture_output=True, check=True).stdout
    headers = [path.read_bytes() for path in sorted(INCLUDE.rglob("*.*"))]
    folder = cache_folder() / _digest(compiler, cupy.__version__, KERNEL_FLAGS, headers)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _build(path, source, *flags, name="source.cpp"):
    """Build beside `path` and rename, so that no other process sees half a file."""
    if path.exists():
        return
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        Path(scratch, name).write_text(source, encoding="utf-8")
        command = ["g++", "-pipe", name, *flags, "-o", "built"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise BuildError(done.stderr)
        Path(scratch, "built").replace(path)
