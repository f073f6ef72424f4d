"""AnnData files, of which only `obs` and the wanted matrix are loaded."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from drstable_xp.backend import require
from drstable_xp.io import limits
from drstable_xp.io.columns import counts_rows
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
            raise ValueError(f"no {key}{hint}")
        limits.check_size(_stored_values(file[key]), limits.MAX_VALUES, "values")
        matrix, obs = read_elem(file[key]), read_elem(file["obs"])

    options = source.options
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
    return source.table(
        values[:, None] if values.ndim == 1 else values,
        notes,
        name=source.entry or source.path.stem,
        ids=ids,
        labels=tuple(texts(obs[options.label_column])) if labelled else None,
        set_aside=tuple(obs),
        numbered=bool(ids) and not named and counts_rows(ids),
    )


def _stored_values(element: Any) -> int:
    """The size of a dataset, or of the largest member of a group such as a sparse matrix."""
    if hasattr(element, "size"):
        return element.size or 0
    return max(map(_stored_values, element.values()), default=0)
