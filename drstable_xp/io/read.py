"""Read a file of any form."""

import os
from dataclasses import replace
from importlib import import_module

import numpy as np

from drstable_xp.core.matching import counts_rows
from drstable_xp.io.align.names import with_tidy_names
from drstable_xp.io.cells import shown
from drstable_xp.io.columns.assemble import as_table
from drstable_xp.io.columns.footers import first_summary
from drstable_xp.io.columns.matrix import matrix_table
from drstable_xp.io.distances import with_distances
from drstable_xp.io.frame import Frame
from drstable_xp.io.source import ReadOptions, Source, form_of, reading
from drstable_xp.io.table import Table
from drstable_xp.runtime.arrays import is_sparse


def read_table(file: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a file as a table whose rows are samples.

    `cells.h5ad:X_umap` names an entry of `obsm`, and `book.xlsx:Data` a sheet. A file that is
    faulty, ambiguous or too large raises a ValueError that names it, the cause and the remedy.
    """
    with reading(file, options) as source:
        table = _transposed(source) if source.options.transpose else _read(source)
        return with_tidy_names(table)


def read_form(source: Source) -> Frame | Table:
    """A form's module is imported on use, since some load pandas or SciPy."""
    return import_module(f"{__package__}.formats.{form_of(source.path)}").read(source)


def _read(source: Source) -> Table:
    found = read_form(source)
    return with_distances(as_table(found) if isinstance(found, Frame) else found, source)


def _transposed(source: Source) -> Table:
    """The flags name columns as the file has them, but the wanted ones are features."""
    options = source.options
    if options.label_column and options.label_column not in options.optional:
        raise ValueError("a column cannot label samples that are columns; pass --labels FILE")
    later = tuple(name for name in options.drop if name in options.wanted)
    sooner = tuple(name for name in options.drop if name not in later)
    table = _read(replace(source, options=replace(options, wanted=(), drop=sooner)))
    values, ids, names = table.values, table.ids, table.columns
    if not (table.turned or table.distances):
        values, ids, names = values.T.tocsr() if is_sparse(values) else values.T, names, ids
        if ids and isinstance(values, np.ndarray):
            _refuse_summaries(values, ids, source)
    turned = matrix_table(
        replace(source, options=ReadOptions(wanted=options.wanted, drop=later)),
        values,
        [],
        names,
        name=table.name,
        ids=ids,
        numbered=counts_rows(ids),
        distances=table.distances,
        turned=True,
    )
    said = table.description
    if values is not table.values:
        turned = replace(turned, row_positions=table.positions)
        said += f"; transposed to {values.shape[0]:,} rows"
        said += ", with ids from the headings" if ids else ""
    return replace(turned, known=turned.known | table.known, description=said)


def _refuse_summaries(values: np.ndarray, ids: tuple[str, ...], source: Source) -> None:
    at = first_summary(values, [ids])
    if at is not None and (names := [x for x in ids[at:] if x not in source.options.keep]):
        raise ValueError(
            f"column {shown(names[0])} looks like a total or another summary; pass "
            f"{source.flag('drop', ','.join(names))} or, if all columns are samples, "
            f"{source.flag('keep', ','.join(names))}"
        )
