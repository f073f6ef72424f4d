"""`diagnose`, `compare` and `refine`, reading from an AnnData and writing to it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp.backend import Place, to_host
from drstable_xp.diagnosis import diagnose as diagnosing
from drstable_xp.diagnosis.results import Diagnosis
from drstable_xp.execution.settings import Execution
from drstable_xp.hints import AnnData, Seed
from drstable_xp.quality import comparison
from drstable_xp.spaces.metrics import MetricLike
from drstable_xp.tl import slots
from drstable_xp.workflows import refinement

if TYPE_CHECKING:
    import pandas as pd


def diagnose(
    adata: AnnData,
    basis: str = "umap",
    *,
    groupby: str | None = None,
    k: int | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    n_pcs: int | None = None,
    metric: MetricLike = "euclidean",
    key_added: str | None = None,
    copy: bool = False,
    execution: Execution | None = None,
) -> AnnData | None:
    """Say where a map in `obsm` misleads, as `drstable_xp.diagnose` does.

    For the basis "umap" it writes `umap_trustworthiness`, `umap_continuity` and `umap_misplaced` to
    `obs`, and without `groupby` also `umap_group`. The findings, the conclusions and the group
    tables go to `uns["drstable_xp"]["umap"]`.

    Parameters
    ----------
    adata : AnnData
        In memory or backed, with dense, sparse or CuPy matrices.
    basis : str, default "umap"
        The map: a key of `obsm`, with or without "X_". Of more than three columns, the two that
        scanpy draws are taken.
    groupby : str, optional
        A column of `obs` with each cell's group. By default the groups are the map's islands.
    k : int, optional
        The number of neighbours: 15, or N/4 if that is less.
    use_rep : str, optional
        The data: a key of `obsm`, or "X". By default "X_pca" if there is one, and else "X".
    layer : str, optional
        A layer to use as the data instead.
    n_pcs : int, optional
        Use only this many leading columns of the data, as `scanpy.pp.neighbors` does.
    metric : str or callable, default "euclidean"
        The distance in the data.
    key_added : str, optional
        What to use in place of the basis's name, in `obs` and `uns`.
    copy : bool, default False
        Leave `adata` as it is, and return a copy with the results.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    AnnData or None
        The copy, if one was asked for.

    Examples
    --------
    >>> import anndata
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> adata = anndata.AnnData(X, obsm={"X_umap": X[:, :2], "X_tsne": X[:, 2:]})
    >>> dx.tl.diagnose(adata)
    >>> int(adata.obs["umap_misplaced"].sum())
    0
    """
    slots.checked(adata, copy)
    basis, labels = slots.basis_key(adata, basis), slots.column(adata, groupby)
    data, source = slots.representation(adata, use_rep, layer, n_pcs)
    data, picture = slots.together(data, slots.picture(adata, basis))
    found = diagnosing.diagnose(
        data, picture, labels=labels, k=k, metric=metric, execution=execution
    )
    key, points = key_added or basis.removeprefix("X_"), found.point_frame()
    params = slots.recorded(basis=basis, groupby=groupby, k=found.k, metric=metric, **source)
    earlier = adata.uns.get(slots.UNS, {}).get(key, {}).get("params")
    target = slots.destination(adata, copy, key, {"params": params, **_stored(found)})
    if groupby is None:
        target.obs[f"{key}_group"] = points["group"].astype("category").array
    elif earlier and "groupby" not in earlier:  # the islands that were stored then
        target.obs.drop(columns=f"{key}_group", errors="ignore", inplace=True)
    for name in "trustworthiness", "continuity", "misplaced":
        target.obs[f"{key}_{name}"] = points[name].to_numpy()
    return target if copy else None


def _stored(found: Diagnosis) -> dict[str, Any]:
    """Labels stay out of keys and headings, where h5ad would take a slash for a path."""
    import pandas as pd

    def texts(values: Iterable[Any]) -> np.ndarray:
        return np.array([str(x) for x in values], dtype=str)

    findings = pd.DataFrame(
        {
            "kind": pd.Categorical([x.kind for x in found.findings], diagnosing.KINDS),
            "groups": texts("; ".join(map(str, x.groups)) for x in found.findings),
            "rows": np.array([x.rows.shape[0] for x in found.findings], dtype=np.int64),
            "text": texts(found.findings),
        }
    )
    return {
        "findings": findings.join(pd.DataFrame([x.figures for x in found.findings], dtype=float)),
        "conclusions": texts(found.conclusions),
        "labels": texts(found.labels),
        "neighbours_in_data": to_host(found.neighbours_in_data),
        "neighbours_in_picture": to_host(found.neighbours_in_picture),
    }


def compare(
    adata: AnnData,
    bases: str | Iterable[str] | None = None,
    *,
    groupby: str | None = None,
    k: int | Iterable[int] = diagnosing.NEIGHBOURS,
    rank_by: str = "r_nx",
    sample: int | None = None,
    rng: Seed | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    n_pcs: int | None = None,
    metric: MetricLike = "euclidean",
    key_added: str | None = None,
    copy: bool = False,
    execution: Execution | None = None,
) -> pd.DataFrame | AnnData:
    """Rank the maps in `obsm`, as `drstable_xp.compare` does.

    It writes the table to `uns["drstable_xp"]["compare"]["ranking"]`. Its column `fitted` marks
    the maps from `tl.refine`, which the rank scores flatter.

    Parameters
    ----------
    adata : AnnData
        In memory or backed, with dense, sparse or CuPy matrices.
    bases : str or sequence of str, optional
        Keys of `obsm`, as for `tl.diagnose`. By default every "X_" entry of two or three columns.
    groupby : str, optional
        A column of `obs` with each cell's group. It adds the neighbourhood hit.
    k : int or sequence of int, default 15
        Neighbourhood sizes.
    rank_by : str, default "r_nx"
        The measure that orders the maps.
    sample : int, optional
        Rank only this many random cells, each against all, and give 95% intervals.
    rng : int or numpy.random.Generator, optional
        Draws those cells.
    use_rep : str, optional
        The data: a key of `obsm`, or "X". By default "X_pca" if there is one, and else "X".
    layer : str, optional
        A layer to use as the data instead.
    n_pcs : int, optional
        Use only this many leading columns of the data, as `scanpy.pp.neighbors` does.
    metric : str or callable, default "euclidean"
        The distance in the data.
    key_added : str, optional
        What to use in place of "compare".
    copy : bool, default False
        Leave `adata` as it is, and return a copy with the results.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    pandas.DataFrame or AnnData
        The table, with a row for each k and map, best first; or the copy.

    Examples
    --------
    >>> import anndata
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> adata = anndata.AnnData(X, obsm={"X_umap": X[:, :2], "X_tsne": X[:, 2:]})
    >>> dx.tl.compare(adata)["basis"].tolist()
    ['umap', 'tsne']
    """
    slots.checked(adata, copy)
    labels = slots.column(adata, groupby)
    data, source = slots.representation(adata, use_rep, layer, n_pcs)
    if bases is None:
        bases = slots.maps(adata, but=source["use_rep"])
    bases = [bases] if isinstance(bases, str) else bases
    keys = {x.removeprefix("X_"): slots.basis_key(adata, x) for x in bases}
    data, *pictures = slots.together(data, *(slots.picture(adata, x) for x in keys.values()))
    found = comparison.compare(
        data,
        dict(zip(keys, pictures, strict=True)),
        k=k,
        metric=metric,
        labels=labels,
        sample=sample,
        rng=rng,
        rank_by=rank_by,
        execution=execution,
    )
    table = found.to_frame().reset_index().rename(columns={"embedding": "basis"})
    table["fitted"] = [_is_fitted(adata, name) for name in table["basis"]]
    params = slots.recorded(groupby=groupby, rank_by=rank_by, metric=metric, **source)
    entries = {"params": params, "ranking": table.copy()}
    target = slots.destination(adata, copy, key_added or "compare", entries)
    return target if copy else table


def _is_fitted(adata: AnnData, name: str) -> bool:
    return bool(adata.uns.get(slots.UNS, {}).get(name, {}).get("refine", {}).get("fitted"))


def refine(
    adata: AnnData,
    basis: str = "umap",
    *,
    rng: Seed | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    n_pcs: int | None = None,
    metric: MetricLike = "euclidean",
    key_added: str | None = None,
    copy: bool = False,
    execution: Execution | None = None,
) -> AnnData | None:
    """Make a map in `obsm` more faithful, as `drstable_xp.refine` does.

    For the basis "umap" it writes `obsm["X_umap_refined"]`, on the device of the old map. The AUC
    before and after go to `uns["drstable_xp"]["umap_refined"]["refine"]`.

    Parameters
    ----------
    adata : AnnData
        In memory or backed, with dense, sparse or CuPy matrices.
    basis : str, default "umap"
        The map, as for `tl.diagnose`.
    rng : int or numpy.random.Generator, optional
        None is seed 0.
    use_rep : str, optional
        The data: a key of `obsm`, or "X". By default "X_pca" if there is one, and else "X".
    layer : str, optional
        A layer to use as the data instead.
    n_pcs : int, optional
        Use only this many leading columns of the data, as `scanpy.pp.neighbors` does.
    metric : str or callable, default "euclidean"
        The distance in the data.
    key_added : str, optional
        The key of the new map in `obsm`.
    copy : bool, default False
        Leave `adata` as it is, and return a copy with the results.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    AnnData or None
        The copy, if one was asked for.

    Examples
    --------
    >>> import anndata
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> adata = anndata.AnnData(X, obsm={"X_umap": X[:, :2], "X_tsne": X[:, 2:]})
    >>> dx.tl.refine(adata, "tsne")
    >>> adata.obsm["X_tsne_refined"].shape
    (100, 2)
    """
    slots.checked(adata, copy)
    basis = slots.basis_key(adata, basis)
    data, source = slots.representation(adata, use_rep, layer, n_pcs)
    picture, name = slots.picture(adata, basis), basis.removeprefix("X_")
    found = refinement.refine(
        *slots.together(data, picture), metric=metric, rng=rng, execution=execution
    )
    key, fitted = key_added or f"X_{name}_refined", found.refined or _is_fitted(adata, name)
    record = slots.recorded(basis=basis, metric=metric, **source)
    record |= {"fitted": fitted, "auc_before": found.auc_before, "auc_after": found.auc_after}
    target = slots.destination(adata, copy, key.removeprefix("X_"), {"refine": record})
    target.obsm[key] = found.embedding if Place.of(picture).is_cupy else to_host(found.embedding)
    return target if copy else None
