"""A file to be read: its name, its form, and the settings that settle what it leaves open."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drstable_xp.io.cells import counted, listed, shown
from drstable_xp.io.table import Table
from drstable_xp.tl.provenance import Origin

_FORMS = {
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".npy": "arrays",
    ".npz": "arrays",
    ".safetensors": "arrays",
    ".h5ad": "anndata",
}
_WITH_ENTRY = re.compile(
    r"(?i)(.*\.(?:h5ad|zarr/?|xls[xm]|parquet|pq|npz|safetensors|jsonl(?:\.gz)?)):(.+)"
)
_ZARR_FILES = ("zarr.json", ".zgroup", ".zarray")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read one file; `None` leaves the matter to the file's contents.

    A column is named by its heading, or by its position counted from 1. `keep` names columns
    that are features although they look like ids or labels. Naming a column that the file
    lacks is an error, unless the name is also in `optional`. `header` counts the header's rows.

    The `wanted` columns are also delivered in `Table.extra`, even if they are dropped. A file of
    `covariates` delivers its columns of words there, and need not have any numbers. A file of
    `coordinates` is an embedding, and one of `labels` has no features. With `transpose`, the
    file's columns are the samples. The `metric` says whether a constant column would change the
    distances. In an AnnData, `origin` says which matrix is the data, and which columns count.
    With `gaps`, a cell that is empty or marked as missing is NaN; False says that `--missing` is
    on offer.
    """

    header: int | None = None
    skip_rows: int = 0
    last_row: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    id_column: str | None = None
    label_column: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    optional: frozenset[str] = frozenset()
    wanted: tuple[str, ...] = ()
    covariates: bool = False
    coordinates: bool = False
    labels: bool = False
    transpose: bool = False
    gaps: bool | None = None
    metric: str | None = None
    origin: Origin | None = None

    def __post_init__(self) -> None:
        if self.skip_rows < 0:
            raise ValueError(f"--skip-rows cannot be negative, got {self.skip_rows}")
        if self.delimiter is not None and len(self.delimiter) != 1:
            raise ValueError(f"--delimiter is one character, tab or space, got {self.delimiter!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal is point or comma, got {self.decimal!r}")


@dataclass(frozen=True)
class Source:
    """A file, the sheet, column or matrix wanted from it, and how to read it."""

    path: Path
    entry: str | None
    options: ReadOptions

    def __str__(self) -> str:
        return f"{self.path}:{self.entry}" if self.entry else str(self.path)

    def flag(self, name: str, value: object) -> str:
        """A command-line flag that applies to this file alone, ready to paste."""
        return f"--{name} {shlex.quote(f'{self}={value}')}"

    def find(self, headings: dict[int, str], names: Iterable[str | None]) -> list[int]:
        """The positions, from 0, of the columns that some options name."""
        found = []
        for name in filter(None, names):
            matches = [j for j, heading in headings.items() if heading == name]
            if not matches and name.isdecimal() and int(name) - 1 in headings:
                matches = [int(name) - 1]
            if not matches and name not in self.options.optional:
                known = listed([heading or str(j + 1) for j, heading in headings.items()])
                known = (
                    f"begin {known}"
                    if any(headings.values())
                    else f"are numbered 1 to {max(headings) + 1}"
                )
                raise ValueError(f"no column {shown(name)}; the columns {known}")
            found += matches
        return found

    def table(self, values: Any, notes: list[str], **fields: Any) -> Table:
        """The table of `values`, described by its shape and `notes`."""
        words = len(fields.get("extra", ())) if self.options.covariates else 0
        if values.ndim != 2 or values.dtype.kind not in "biuf" or (0 in values.shape and not words):
            raise ValueError(
                f"expected rows of real numbers, found shape {values.shape} of {values.dtype}"
            )
        shape = f"{counted(values.shape[0], 'row')}, {counted(values.shape[1] + words, 'column')}"
        fields.setdefault("name", Path(self.path.name.removesuffix(".gz")).stem)
        description = "; ".join([f"{self}: {shape}", *notes])
        return Table(path=self.path, values=values, description=description, **fields)


def split_entry(file: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The path, and the sheet, column or matrix named after it."""
    parts = _WITH_ENTRY.fullmatch(os.fspath(file))
    return (Path(parts[1]), parts[2]) if parts else (Path(file), None)


def form_of(path: Path) -> str:
    """The module of `formats` that reads the file."""
    if path.is_dir():
        return "anndata" if any((path / name).exists() for name in _ZARR_FILES) else "market"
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
