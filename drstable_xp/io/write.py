"""Write outputs whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from drstable_xp.io.cells import escape


@contextmanager
def writing(
    file: str | os.PathLike[str], *, inputs: Iterable[str | os.PathLike[str]]
) -> Iterator[Path]:
    """Give a path to write to, which becomes `file` if the block ends without an error.

    The destination is checked on entry, so a long computation can go inside the block.
    """
    path = Path(file).resolve()
    if path.exists() and any(map(path.samefile, inputs)):
        raise ValueError(f"{file} is an input; choose another name for the output")
    if path.exists() and not path.is_file():
        raise ValueError(f"{file} exists and is not a regular file")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{file}: no such folder")
    with TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, Path(file).name)
        yield draft
        draft.replace(path)


def write_array(
    file: str | os.PathLike[str],
    values: Any,
    *,
    inputs: Iterable[str | os.PathLike[str]],
    ids: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
) -> None:
    """Write rows of numbers as .csv or .tsv (gzipped too), or as .npy, which keeps no names."""
    name, values = Path(file).name.lower(), np.asarray(values)
    values = values.reshape(len(values), -1)
    if not name.endswith((".npy", ".csv", ".tsv", ".csv.gz", ".tsv.gz")):
        raise ValueError(f"{file}: an output's name ends in .csv, .tsv, .csv.gz, .tsv.gz or .npy")
    with writing(file, inputs=inputs) as draft:
        if name.endswith(".npy"):
            with draft.open("wb") as stream:
                np.save(stream, values, allow_pickle=False)
            return
        import pandas as pd

        frame = pd.DataFrame(
            values.astype(np.float64) if values.dtype.kind == "f" else values,
            index=None if ids is None else pd.Index(map(escape, ids), name="id"),
            columns=list(map(escape, columns or [f"dim{j + 1}" for j in range(values.shape[1])])),
        )
        tabs = name.removesuffix(".gz").endswith(".tsv")
        frame.to_csv(draft, sep="\t" if tabs else ",", index=ids is not None)
