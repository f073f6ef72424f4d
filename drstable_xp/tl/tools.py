"""`diagnose`, `compare` and `refine`, reading from an AnnData and writing to it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp.core.typing import AnnData, Seed
from drstable_xp.diagnosis import diagnose as diagnosing
from drstable_xp.diagnosis.results import Diagnosis
from drstable_xp.execution.settings import Execution
from drstable_xp.quality import comparison
from drstable_xp.runtime.arrays import Device, to_host
from drstable_xp.spaces.metrics import MetricLike
from drstable_xp.tl import slots
from drstable_xp.tl.provenance import UNS, fingerprints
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
    metric: MetricLike | None = None,
    key_added: str | None = None,
    copy: bool = False,
    execution: Execution | None = None,
) -> AnnData | None:
    """Say where a map in `obsm` misleads, as `drstable_xp.diagnose` does.

    For the basis "umap" it writes `umap_trustworthiness`, `umap_continuity` and `umap_misplaced` to
    `obs`, and without `groupby` also `umap_group`. The findings, the conclusions and the group
    tables go to `uns["drstable_xp"]["umap"]`, whose `params` name the data and the metric.

    Parameters
    ----------
    adata : AnnData
        In memory or backed, with dense, sparse or CuPy matrices.
    basis : str, default "umap"
        The map: a key of `obsm`, with or without ``X_``. A latent space is taken whole.
    groupby : str, optional
        A column of `obs` with each cell's group. By default the groups are the map's islands.
    k : int, optional
        The number of neighbours: 15, or N/4 if that is less.
    use_rep : str, optional
        The data: a key of `obsm`, or "X". By default what scanpy recorded for the map; without a
        record, "X_pca" if there is one, and else "X".
    layer : str, optional
        A layer to use as the data instead.
    n_pcs : int, optional
        Use only this many leading columns of the data. By default as recorded for that data.
    metric : str or callable, optional
        The distance in the data. By default as recorded for that data, and else "euclidean".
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
    basis = slots.basis_key(adata, basis)
    labels = slots.column(adata, groupby)
    origin = slots.records(adata).origin([basis], slots.asked(use_rep, layer, n_pcs, metric))
    data, embedding = slots.together(
        slots.representation(adata, origin), slots.embedding(adata, basis, origin)
    )
    found = diagnosing.diagnose(
        data, embedding, labels=labels, k=k, metric=origin.metric, p=origin.p, execution=execution
    )
    key = key_added or slots.short_name(adata, basis)
    points = found.point_frame()
    params = slots.recorded(basis=basis, groupby=groupby, k=found.k) | slots.settings(origin)
    earlier = adata.uns.get(UNS, {}).get(key, {}).get("params")
    target = slots.destination(adata, copy)
    slots.store(target, key, {"params": params, **_stored(found)})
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
    batch_key: str | None = None,
    k: int | Iterable[int] = diagnosing.NEIGHBOURS,
    rank_by: str = "r_nx",
    sample: int | None = None,
    rng: Seed | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    n_pcs: int | None = None,
    metric: MetricLike | None = None,
    key_added: str | None = None,
    copy: bool = False,
    execution: Execution | None = None,
) -> pd.DataFrame | AnnData:
    """Rank the maps in `obsm`, as `drstable_xp.compare` does.

    It writes the table to `uns["drstable_xp"]["compare"]["ranking"]`. Its column `fitted` marks
    the maps from `tl.refine`, which the rank scores flatter; `data` and `metric` say what all were
    judged against.

    Parameters
    ----------
    adata : AnnData
        In memory or backed, with dense, sparse or CuPy matrices.
    bases : str or sequence of str, optional
        Keys of `obsm`, as for `tl.diagnose`. By default each ``X_`` entry of two or three columns.
    groupby : str, optional
        A column of `obs` with each cell's group. It adds the neighbourhood hit.
    batch_key : str, optional
        A column of `obs` with each cell's batch. Cells are then ranked within their own batch, and
        the table gains `mixing`. To judge a correction, name the uncorrected data in `use_rep`.
    k : int or sequence of int, default 15
        Neighbourhood sizes.
    rank_by : str, default "r_nx"
        The measure that orders the maps.
    sample : int, optional
        Rank only this many random cells, each against all, and give 95% intervals.
    rng : int or numpy.random.Generator, optional
        Draws those cells.
    use_rep : str, optional
        The data: a key of `obsm`, or "X". By default what scanpy recorded for the map; without a
        record, "X_pca" if there is one, and else "X".
    layer : str, optional
        A layer to use as the data instead.
    n_pcs : int, optional
        Use only this many leading columns of the data. By default as recorded for that data.
    metric : str or callable, optional
        The distance in the data. By default as recorded for that data, and else "euclidean".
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
    records = slots.records(adata)
    asked = slots.asked(use_rep, layer, n_pcs, metric)
    bases = slots.maps(adata, asked) if bases is None else bases
    named = [slots.basis_key(adata, x) for x in ([bases] if isinstance(bases, str) else bases)]
    keys = {slots.short_name(adata, key): key for key in named}
    origin = replace(records.origin(named, asked), has_batches=batch_key is not None)
    data, *embedded = slots.together(
        slots.representation(adata, origin),
        *(slots.embedding(adata, x, origin) for x in keys.values()),
    )
    embeddings = dict(zip(keys, embedded, strict=True))
    found = comparison.compare(
        data,
        embeddings,
        k=k,
        metric=origin.metric,
        p=origin.p,
        labels=labels,
        within=slots.column(adata, batch_key, "batch_key"),
        sample=sample,
        rng=rng,
        rank_by=rank_by,
        execution=execution,
    )
    table = found.to_frame().reset_index().rename(columns={"embedding": "basis"})
    params = slots.recorded(groupby=groupby, batch_key=batch_key, rank_by=rank_by)
    params |= slots.settings(origin)
    table["fitted"] = [records.is_fitted(keys[name]) for name in table["basis"]]
    table["dimensions"] = [embeddings[name].shape[1] for name in table["basis"]]
    table["data"] = str(origin)
    table["metric"] = params["metric"]
    target = slots.destination(adata, copy)
    slots.store(target, key_added or "compare", {"params": params, "ranking": table.copy()})
    return target if copy else table


def refine(
    adata: AnnData,
    basis: str = "umap",
    *,
    rng: Seed | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    n_pcs: int | None = None,
    metric: MetricLike | None = None,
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
        The data: a key of `obsm`, or "X". By default what scanpy recorded for the map; without a
        record, "X_pca" if there is one, and else "X".
    layer : str, optional
        A layer to use as the data instead.
    n_pcs : int, optional
        Use only this many leading columns of the data. By default as recorded for that data.
    metric : str or callable, optional
        The distance in the data. By default as recorded for that data, and else "euclidean".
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
    origin = slots.records(adata).origin([basis], slots.asked(use_rep, layer, n_pcs, metric))
    data = slots.representation(adata, origin)
    embedding = slots.embedding(adata, basis, origin)
    found = refinement.refine(
        *slots.together(data, embedding),
        metric=origin.metric,
        p=origin.p,
        rng=rng,
        execution=execution,
    )
    key = key_added or slots.refined_key(adata, basis)
    name = slots.short_name(adata, key)
    record = slots.settings(origin) | {
        "basis": basis,
        "fitted": found.refined or slots.records(adata).is_fitted(basis),
        "fingerprints": fingerprints(found.embedding),
        "auc_before": found.auc_before,
        "auc_after": found.auc_after,
    }
    target = slots.destination(adata, copy)
    slots.hand_on(target, name, key)
    slots.store(target, name, {"refine": record})
    target.obsm[key] = found.embedding if Device.of(embedding).is_cupy else to_host(found.embedding)
    return target if copy else None
