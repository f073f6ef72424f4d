"""Choose a reader by the file's name."""

import os
import re
import zlib
from importlib import import_module
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from drstable_xp.io.names import with_tidy_names
from drstable_xp.io.options import ReadOptions, Source
from drstable_xp.io.table import Table

# Imported on use, since some of them load pandas or SciPy.
_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".dat", ".gz", ""], ("text", "read_text")),
    **dict.fromkeys([".xlsx", ".xlsm"], ("excel", "read_excel")),
    **dict.fromkeys([".parquet", ".pq"], ("parquet", "read_parquet")),
    ".npy": ("arrays", "read_npy"),
    ".npz": ("arrays", "read_npz"),
    ".h5ad": ("h5ad", "read_h5ad"),
}


def split_entry(file: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The path, and the sheet or `obsm` entry named after it."""
    parts = re.fullmatch(r"(?i)(.*\.(?:h5ad|xls[xm])):(.+)", os.fspath(file))
    return (Path(parts[1]), parts[2]) if parts else (Path(file), None)


def read_table(file: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a file whose rows are samples.

    `cells.h5ad:X_umap` names an entry of `obsm`, and `book.xlsx:Data` a sheet. A file that is
    faulty, ambiguous or too large raises a ValueError that names it, the cause and the remedy.
    """
    path, entry = split_entry(file)
    source = Source(path, entry, options or ReadOptions())
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file")
    if path.is_dir():
        raise IsADirectoryError(f"{path}: a folder, not a file")
    if path.suffix.lower() not in _READERS:
        raise ValueError(f"{path}: not one of the forms {', '.join(filter(None, _READERS))}")
    module, function = _READERS[path.suffix.lower()]
    reader = getattr(import_module(f"{__package__}.{module}"), function)
    try:
        return with_tidy_names(reader(source))
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error
    except (BadZipFile, EOFError, LookupError, OSError, ParseError, zlib.error) as error:
        raise ValueError(f"{source}: cannot be read ({error})") from error
