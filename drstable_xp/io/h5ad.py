"""AnnData files, of which only `obs` and the wanted matrix are loaded."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from drstable_xp.backend import require
from drstable_xp.io import limits
from drstable_xp.io.columns import counts_rows
from drstable_xp.io.matrix import matrix_table
from drstable_xp.io.options import Source
from drstable_xp.io.parquet import texts
from drstable_xp.io.table import Table


def read_h5ad(source: Source) -> Table:
    read_elem = require("anndata.io", extra="files").read_elem
    with require("h5py", extra="files").File(source.path, "r") as file:
        entries = list(file.get("obsm", ()))
        key = f"obsm/{source.entry}" if source.entry else "X"
        if key not in file:
            hint = f"; name one of {entries}, as in {source.path}:{entries[0]}" if entries else ""
            raise ValueError(f"no {key if source.entry else 'main matrix'}{hint}")
        limits.check_size(_stored_values(file[key]), limits.MAX_VALUES, "values")
        matrix, obs = read_elem(file[key]), read_elem(file["obs"])
        has_names = "var" in file and not source.entry
        names = tuple(map(str, read_elem(file["var"]).index)) if has_names else None

    options = source.options
    if kept := [name for name in options.keep if name in obs]:
        raise ValueError(f"--keep cannot make a feature of {kept[0]!r}, which is in obs")
    extra = {name: _extra(obs[name]) for name in options.wanted if name in obs}
    of_matrix = replace(
        options,
        drop=tuple(name for name in options.drop if name not in obs),
        wanted=tuple(name for name in options.wanted if name not in obs),
    )
    notes = ["sparse"] if sparse.issparse(matrix) else []
    values = sparse.csr_array(matrix) if notes else np.asarray(matrix)
    for name in filter(None, [options.id_column, options.label_column]):
        if name not in obs and name not in options.optional:
            raise ValueError(f"no column {name!r} in obs, which has {list(obs)}")
    named, labelled = options.id_column in obs, options.label_column in obs
    ids = tuple(texts(obs[options.id_column] if named else pd.Series(obs.index)))
    notes.append(f"ids from column {options.id_column!r}" if named else "ids from obs_names")
    if labelled:
        notes.append(f"labels from column {options.label_column!r}")
    table = matrix_table(
        replace(source, options=of_matrix),
        values,
        notes,
        names,
        name=source.entry or source.path.stem,
        ids=ids,
        labels=tuple(texts(obs[options.label_column])) if labelled else None,
        numbered=bool(ids) and not named and counts_rows(ids),
    )
    return replace(table, known=table.known.union(obs), extra=table.extra | extra)


def _extra(column: pd.Series) -> np.ndarray:
    if (missing := column.isna().to_numpy()).any():
        raise ValueError(f"row {missing.argmax() + 1}, column {column.name!r}: the cell is empty")
    return column.to_numpy(np.float64) if column.dtype.kind in "biuf" else np.array(texts(column))


def _stored_values(element: Any) -> int:
    """The size of a dataset, or of the largest member of a group such as a sparse matrix."""
    if hasattr(element, "size"):
        return element.size or 0
    return max(map(_stored_values, element.values()), default=0)
