"""Tell a file's form from its name, and name the file in whatever goes wrong with it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drstable_xp.io.options import ReadOptions, Source

_FORMS = {
    **dict.fromkeys([".xlsx", ".xlsm"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    ".npy": "npy",
    ".npz": "npz",
    ".h5ad": "h5ad",
}
_ZARR_FILES = ("zarr.json", ".zgroup", ".zarray")


def split_entry(file: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The path, and the sheet, column or matrix named after it."""
    parts = re.fullmatch(r"(?i)(.*\.(?:h5ad|zarr/?|xls[xm]|parquet|pq)):(.+)", os.fspath(file))
    return (Path(parts[1]), parts[2]) if parts else (Path(file), None)


def form_of(path: Path) -> str:
    if path.is_dir():
        return "zarr" if any((path / name).exists() for name in _ZARR_FILES) else "10x"
    return _FORMS.get(path.suffix.lower(), "text")


@contextmanager
def reading(file: str | os.PathLike[str], options: ReadOptions | None) -> Iterator[Source]:
    """Give the file as a source. Whatever fails in the block becomes a ValueError of one line."""
    path, entry = split_entry(file)
    source = Source(path, entry, options or ReadOptions())
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file")
    try:
        yield source
    except (ImportError, MemoryError, Warning):
        raise
    except Exception as error:  # the libraries raise errors of every kind for a damaged file
        said = " ".join(str(error).splitlines())
        if type(error) is not ValueError:
            said = f"cannot be read ({said[:200] or type(error).__name__})"
        raise ValueError(f"{source}: {said}") from error
