"""Write outputs whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np

from drstable_xp.io.cells import escape
from drstable_xp.io.formats.market import companions
from drstable_xp.io.formats.workbook import write_workbook
from drstable_xp.io.source import split_entry
from drstable_xp.runtime.arrays import require

_Names = Sequence[str] | None
_FORMS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".npy")


def protect_inputs(file: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse an output that would replace an input, or a part of one."""
    path = Path(file)
    sources = [split_entry(name)[0] for name in inputs]
    sources += [part for source in sources for part in companions(source) if part]
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise ValueError(f"{file} is an input; choose another name for the output")


@contextmanager
def writing(
    file: str | os.PathLike[str], *, inputs: Iterable[str | os.PathLike[str]]
) -> Iterator[Path]:
    """Give a path to write to, which becomes `file` if the block ends without an error.

    The destination is checked on entry, so a long computation can go inside the block.
    """
    path = Path(file).resolve()
    protect_inputs(file, inputs)
    if path.exists() and not path.is_file():
        raise ValueError(f"{file} exists and is not a regular file")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{file}: no such folder")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"{file}: its folder cannot be written to")
    with TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, Path(file).name)
        yield draft
        with draft.open("rb+") as stream:
            os.fsync(stream.fileno())  # a network disk or a quota may refuse the data only now
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def writing_array(
    file: str | os.PathLike[str], *, inputs: Iterable[str | os.PathLike[str]], xlsx: bool = False
) -> Iterator[Callable[..., None]]:
    """As `writing`, but gives a function that takes the values and their names."""
    name = Path(file).name.lower()
    forms = (".xlsx", *_FORMS) if xlsx else _FORMS
    if not name.endswith(forms):
        raise ValueError(f"{file}: an output's name ends in {', '.join(forms[:-1])} or {forms[-1]}")
    if name.endswith(".xlsx"):
        require("openpyxl", extra="files")
    with writing(file, inputs=inputs) as draft:
        yield partial(_save, draft)


def _save(
    path: Path,
    values: Any,
    *,
    ids: _Names = None,
    labels: _Names = None,
    columns: _Names = None,
    sheets: Mapping[str, Any] | None = None,
) -> None:
    """Integers among floats, in an array of objects, stay whole in text.

    `sheets` are data frames that follow the values in a workbook.
    """
    name = path.name.lower()
    values = np.asarray(values)
    values = values.reshape(len(values), -1)
    if name.endswith(".npy"):
        numbers = values.astype(float) if values.dtype == object else values
        with path.open("wb") as stream:
            # NumPy writes a real file through C's buffer, and loses the error of the last flush.
            np.save(SimpleNamespace(write=stream.write), numbers, allow_pickle=False)
        return
    import pandas as pd

    frame = pd.DataFrame(
        values.astype(np.float64) if values.dtype.kind == "f" else values,
        columns=columns or [f"dim{j + 1}" for j in range(values.shape[1])],
    )
    for heading, names in ("label", labels), ("id", ids):
        if names is not None:
            frame.insert(0, heading, list(names), allow_duplicates=True)
    if name.endswith(".xlsx"):
        write_workbook(path, {"rows": frame, **(sheets or {})})
        return
    for j, kind in enumerate(frame.dtypes):
        if kind.kind == "O":
            cells = [escape(x) if isinstance(x, str) else x for x in frame.iloc[:, j]]
            frame.isetitem(j, np.array(cells, dtype=object))
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    frame.to_csv(path, sep=separator, index=False, header=list(map(escape, frame.columns)))
