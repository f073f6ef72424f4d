"""Read a file of any form."""

import os
from dataclasses import replace
from importlib import import_module

import numpy as np

from drstable_xp.backend import is_sparse
from drstable_xp.io.cells import shown
from drstable_xp.io.distances import with_distances
from drstable_xp.io.footers import first_summary
from drstable_xp.io.forms import form_of, reading
from drstable_xp.io.matrix import matrix_table
from drstable_xp.io.names import with_tidy_names
from drstable_xp.io.options import ReadOptions, Source
from drstable_xp.io.table import Table
from drstable_xp.matching import counts_rows

# Imported on use, since some of them load pandas or SciPy.
_READERS = {
    "text": ("text", "read_text"),
    "excel": ("excel", "read_excel"),
    "parquet": ("parquet", "read_parquet"),
    "npy": ("arrays", "read_npy"),
    "npz": ("arrays", "read_npz"),
    "h5ad": ("annotated", "read_annotated"),
    "zarr": ("annotated", "read_annotated"),
    "10x": ("market", "read_market"),
}


def read_table(file: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a file as a table whose rows are samples.

    `cells.h5ad:X_umap` names an entry of `obsm`, and `book.xlsx:Data` a sheet. A file that is
    faulty, ambiguous or too large raises a ValueError that names it, the cause and the remedy.
    """
    with reading(file, options) as source:
        table = _transposed(source) if source.options.transpose else _read(source)
        return with_tidy_names(table)


def _read(source: Source) -> Table:
    module, function = _READERS[form_of(source.path)]
    table = getattr(import_module(f"{__package__}.{module}"), function)(source)
    return with_distances(table, source)


def _transposed(source: Source) -> Table:
    """The flags name columns as the file has them, but the wanted ones are features."""
    options = source.options
    if options.label_column and options.label_column not in options.optional:
        raise ValueError("a column cannot label samples that are columns; pass --labels FILE")
    later = tuple(name for name in options.drop if name in options.wanted)
    sooner = tuple(name for name in options.drop if name not in later)
    table = _read(replace(source, options=replace(options, wanted=(), drop=sooner)))
    values, ids, names = table.values, table.ids, table.columns
    notes = table.description.removeprefix(f"{source}: ").split("; ")[1:]
    if not (table.turned or table.distances):
        values, ids, names = values.T.tocsr() if is_sparse(values) else values.T, names, ids
        notes = [note for note in notes if not note.startswith(("ids from", "labels from"))]
        if ids and isinstance(values, np.ndarray):
            _refuse_summaries(values, ids, source)
        notes.append("transposed" + ", with ids from the headings" * bool(ids))
    turned = matrix_table(
        replace(source, options=ReadOptions(wanted=options.wanted, drop=later)),
        values,
        notes,
        names,
        name=table.name,
        ids=ids,
        numbered=counts_rows(ids),
        distances=table.distances,
        turned=True,
    )
    return replace(turned, known=turned.known | table.known)


def _refuse_summaries(values: np.ndarray, ids: tuple[str, ...], source: Source) -> None:
    at = first_summary(values, [ids])
    if at is not None and (names := [x for x in ids[at:] if x not in source.options.keep]):
        raise ValueError(
            f"column {shown(names[0])} looks like a total or another summary; pass "
            f"{source.flag('drop', ','.join(names))} or, if all columns are samples, "
            f"{source.flag('keep', ','.join(names))}"
        )
