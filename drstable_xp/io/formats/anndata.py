"""AnnData in h5ad files and zarr stores, of which only what is wanted is loaded."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from drstable_xp.core.matching import counts_rows
from drstable_xp.io import limits
from drstable_xp.io.cells import listed, shown
from drstable_xp.io.columns.matrix import matrix_table
from drstable_xp.io.frame import Frame, texts, typed_frame
from drstable_xp.io.source import Source, reading, split_entry
from drstable_xp.io.table import Table
from drstable_xp.runtime.arrays import require
from drstable_xp.tl.provenance import FIELDS, UNS, Origin, Records


def read_origins(data: str, maps: Sequence[str], asked: Origin) -> dict[str, Origin]:
    """The origin for the `data`, and for those of `maps` that are in its `obsm`."""
    with ExitStack() as stack:
        with reading(data, None) as source:
            root = stack.enter_context(_opened(source))
            if _is_array(root):
                return {}
            store = _elements(root, source)
            records = _records(store, source)
            keys = {}
            asked = replace(asked, matrix=_choose(store, source) if source.entry else "")
            for file in maps:
                path, entry = split_entry(file)
                if entry and path.exists() and path.samefile(source.path):
                    slot, _, key = _choose(store, replace(source, entry=entry)).partition("/")
                    if slot == "obsm":
                        keys[file] = key
        if keys:
            return dict.fromkeys([data, *keys], records.origin(keys.values(), asked))
    if maps and not asked.matrix and (others := records.matrices() - {"X"}):
        names = ["X", *sorted(x.removeprefix("obsm/") for x in others)]
        raise ValueError(
            f"{source} does not record what {maps[0]} was made from; name the data, as in "
            + " or ".join(f"{source}:{name}" for name in names)
        )
    return {data: replace(asked, matrix=asked.matrix or "X")}


def read(source: Source) -> Frame | Table:
    if not source.options.labels:
        return _read_matrix(source)
    with _opened(source) as root:
        obs = _load(_elements(root, source)["obs"], source)
    return typed_frame(obs.rename_axis(None), source, index=True)


def _read_matrix(source: Source) -> Table:
    options, origin = source.options, source.options.origin
    recorded = origin.matrix if origin and origin.matrix != "X" else None
    with _opened(source) as root:
        if _is_array(root):
            return matrix_table(source, _load(root, source), ["a zarr array"])
        store = _elements(root, source)
        key = _choose(store, replace(source, entry=source.entry or recorded))
        matrix, obs = _load(store[key], source), _load(store["obs"], source)
        slot, _, entry = key.partition("/")
        genes = "raw/var" if slot == "raw" else "var"
        var = _load(store[genes], source) if genes in store and slot != "obsm" else None
        fitted = options.coordinates and slot == "obsm" and _records(store, source).is_fitted(entry)
    names = None if var is None else tuple(map(str, var.index))
    if isinstance(matrix, pd.DataFrame):
        names = tuple(map(str, matrix.columns))

    own = names if names and key.startswith("obsm/") else ()  # which obs may repeat
    if kept := [name for name in options.keep if name in obs and name not in own]:
        raise ValueError(f"--keep cannot make a feature of {shown(kept[0])}, which is in obs")
    extra = {name: _extra(obs[name]) for name in options.wanted if name in obs}
    of_matrix = replace(
        options,
        id_column=None,
        label_column=None,
        drop=tuple(name for name in options.drop if name not in obs or name in own),
        wanted=tuple(name for name in options.wanted if name not in obs),
    )
    notes = ["sparse"] if sparse.issparse(matrix) else []
    if notes:
        matrix.check_format(full_check=True)
    values = sparse.csr_array(matrix) if notes else np.asarray(matrix)
    if values.shape[:1] != (len(obs),):
        raise ValueError(f"{key} has shape {values.shape}, but obs has {len(obs):,} rows")
    is_chosen = options.coordinates and any(map(str.isdecimal, options.drop))  # by the user
    if origin and values.ndim == 2 and not is_chosen:
        width = values.shape[1]
        columns = origin.coordinates(entry) if options.coordinates else origin.columns(width, var)
        if len(at := np.arange(width)[columns]) < width:
            values = values[:, columns]
            names = names and tuple(names[j] for j in at)
            notes += [f"columns {at[0] + 1} to {at[-1] + 1} of {width}"] * options.coordinates
    if origin and origin.metric and not options.coordinates:
        order = f" of order {origin.p:g}" if origin.metric == "minkowski" else ""
        notes.append(f"the data are {origin}, with {origin.metric} distance{order}")
    sought = [x for x in of_matrix.wanted if not (x.isdecimal() or x in (names or ()))]
    for name in filter(None, [options.id_column, options.label_column, *sought]):
        if name not in obs and name not in options.optional:
            raise ValueError(f"no column {shown(name)} in obs, which has {listed(list(obs))}")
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
        name=source.entry.rpartition("/")[2] if source.entry else source.path.stem,
        ids=ids,
        labels=tuple(texts(obs[options.label_column])) if labelled else None,
        text={name: texts(x) for name, x in obs.items() if x.dtype in (object, "string")},
        numbered=not named and counts_rows(ids),
        fitted=fitted,
    )
    if origin and not options.coordinates:
        table = replace(table, metric=origin.metric, p=origin.p)
    return replace(table, known=table.known.union(obs), extra=table.extra | extra)


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    if source.path.is_dir():
        opened = nullcontext(require("zarr", extra="files").open(str(source.path), mode="r"))
    else:
        opened = require("h5py", extra="files").File(source.path, "r")
    with opened as root:
        yield root


def _elements(root: Any, source: Source) -> dict[str, Any]:
    """The parts by their paths, still on disk unless the layout is from before anndata 0.7."""
    if "obs" not in root:
        raise ValueError(f"no obs, so not from anndata; it holds {listed(list(root.keys()))}")
    if _is_array(root["obs"]):  # record arrays, which anndata reads only as a whole
        limits.check_unpacked(source.path, _stored_bytes(root))
        anndata = require("anndata", extra="files")
        data = (anndata.read_zarr if source.path.is_dir() else anndata.read_h5ad)(source.path)
        root = {key: getattr(data, key) for key in ("X", "obs", "var", "obsm", "layers", "uns")}
        root["raw"] = {} if data.raw is None else {"X": data.raw.X, "var": data.raw.var}
    found = {key: root[key] for key in ("X", "obs", "var", "uns") if key in root}
    for group in "obsm", "layers", "raw":
        if group in root and not _is_array(members := root[group]):
            found |= {f"{group}/{key}": members[key] for key in sorted(members.keys())}
    return {key: x for key, x in found.items() if x is not None and getattr(x, "shape", None) != ()}


def _records(store: dict[str, Any], source: Source) -> Records:
    obsm = {key.removeprefix("obsm/"): x for key, x in store.items() if key.startswith("obsm/")}
    uns = {name: _fields(x, FIELDS, source) for name, x in _members(store.get("uns")).items()}
    ours = _members(_members(store.get("uns")).get(UNS))
    uns[UNS] = {name: _fields(x, ["refine"], source) for name, x in ours.items()}
    widths = {key: _width(x) for key, x in obsm.items()}
    n_vars = len(_load(store["var"], source)) if "var" in store else 0
    return Records(uns, widths, n_vars, lambda key: _load(obsm[key], source))


def _members(group: Any) -> dict[str, Any]:
    is_group = hasattr(group, "keys") and not _is_array(group)
    return {name: group[name] for name in list(group.keys())} if is_group else {}


def _fields(group: Any, names: Sequence[str], source: Source) -> dict[str, Any]:
    members = _members(group).items()
    return {
        name: _load(x, source) if hasattr(x, "attrs") else x for name, x in members if name in names
    }


def _width(element: Any) -> int:
    """Of an array, a sparse matrix or a data frame."""
    shape = element.shape if _is_array(element) else element.attrs.get("shape")
    if shape is None:
        return len(element.attrs.get("column-order", ()))
    return int(shape[1]) if len(shape) > 1 else 1


def _choose(store: dict[str, Any], source: Source) -> str:
    entry = source.entry
    keys = [f"obsm/{entry}", f"layers/{entry}", f"{entry}/X", entry] if entry else ["X"]
    matrices = [key for key in store if key.startswith(("obsm/", "layers/")) or key[-1] == "X"]
    if key := next((key for key in keys if key in matrices), None):
        return key
    names = [key.removeprefix("obsm/").removesuffix("/X") for key in matrices if key != "X"]
    hint = f"; name one of {listed(names)}, as in {source.path}:{names[0]}" if names else ""
    raise ValueError(f"no {f'matrix {shown(entry)}' if entry else 'main matrix'}{hint}")


def _load(element: Any, source: Source) -> Any:
    if isinstance(element, np.ndarray | pd.DataFrame) or sparse.issparse(element):
        return element
    longest_axis = int(max(element.attrs.get("shape", [0])))  # of a sparse matrix
    size = _stored_bytes(element) + limits.SPARSE_AXIS_BYTES * longest_axis
    limits.check_unpacked(source.path, size)
    return require("anndata.io", extra="files").read_elem(element)


def _extra(column: pd.Series) -> np.ndarray:
    if (missing := column.isna().to_numpy()).any():
        raise ValueError(f"row {missing.argmax() + 1}, column {column.name!r}: the cell is empty")
    return column.to_numpy(np.float64) if column.dtype.kind in "biuf" else np.array(texts(column))


def _is_array(element: Any) -> bool:
    return hasattr(element, "shape")


def _stored_bytes(element: Any) -> int:
    """The size in memory of an array, or of a group such as a sparse matrix."""
    if _is_array(element):
        return math.prod(element.shape or ()) * element.dtype.itemsize
    return sum(_stored_bytes(element[key]) for key in list(element.keys()))
