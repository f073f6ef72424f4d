"""`place`, from a reference's map to the cells of another AnnData."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from drstable_xp.core.typing import AnnData, Seed
from drstable_xp.embeddings.placing.by_ranks import NEIGHBOURS
from drstable_xp.errors import Message
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.runtime.arrays import Array, Device, dense_rows, to_host
from drstable_xp.spaces.factory import seen_from
from drstable_xp.spaces.metrics import Metric, MetricLike
from drstable_xp.tl import slots
from drstable_xp.tl.provenance import UNS, Origin, fingerprints, path
from drstable_xp.workflows.placement import placement

CHECKED_CELLS = slice(0, 50)  # of the reference, to see its scaling and whether its loadings hold
TOLERANCE = 1e-3
MOST_COMPARED = 5000  # old cells behind the p-values, since genes are slow to search


def place(
    adata: AnnData,
    reference: AnnData,
    basis: str = "umap",
    *,
    k: int = NEIGHBOURS,
    sample: int | None = None,
    rng: Seed | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    n_pcs: int | None = None,
    metric: MetricLike | None = None,
    key_added: str | None = None,
    copy: bool = False,
    execution: Execution | None = None,
) -> AnnData | None:
    """Put the cells of `adata` on a map of the `reference`, as `drstable_xp.place` does.

    For the basis "umap" it writes `obsm["X_umap"]`, and `umap_kept` and `umap_p_value` to `obs`.
    The settings go to `uns["drstable_xp"]["umap"]["place"]`. Genes are matched by name. If the map
    is of the reference's "X_pca", the new cells are projected by its loadings, and the p-values
    come from the genes behind those.

    Parameters
    ----------
    adata : AnnData
        The new cells, normalised as the reference was, and scaled by its means and deviations.
    reference : AnnData
        The old cells, with their map. It is not changed.
    basis : str, default "umap"
        The map in the reference, as for `tl.diagnose`.
    k : int, default 15
        The number of neighbours to keep.
    sample : int, optional
        Take the p-values from only this many random old cells. By default all, but at most 5,000
        where they come from the genes behind "X_pca".
    rng : int or numpy.random.Generator, optional
        Draws those cells. None is seed 0.
    use_rep : str, optional
        The data: "X", or a key of `obsm` under which both already lie in one space. By default what
        scanpy recorded for the map; without a record, "X_pca" if there is one, and else "X".
    layer : str, optional
        A layer to use as the data instead.
    n_pcs : int, optional
        Use only this many leading columns of the data. By default as recorded for that data.
    metric : str or callable, optional
        The distance in the data. By default as recorded for that data, and else "euclidean".
    key_added : str, optional
        The key in `obsm`, which also names the others. By default the reference's, with "_placed"
        added if only some of its columns are the map. Only an earlier placing is overwritten.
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
    >>> X = np.random.default_rng(0).normal(size=(120, 4)) * [8, 4, 2, 1]
    >>> reference = anndata.AnnData(X[:100], obsm={"X_umap": X[:100, :2]})
    >>> adata = anndata.AnnData(X[100:])
    >>> dx.tl.place(adata, reference)
    >>> adata.obsm["X_umap"].shape, list(adata.obs)
    ((20, 2), ['umap_kept', 'umap_p_value'])
    """
    slots.checked(adata, copy)
    asked = slots.asked(use_rep, layer, n_pcs, metric)
    try:
        slots.checked(reference, copy=True)
        basis = slots.basis_key(reference, basis)
        origin = slots.records(reference).origin([basis], asked)
        data = slots.representation(reference, origin)
        embedding = slots.embedding(reference, basis, origin)
    except (TypeError, ValueError) as error:
        raise type(error)(Message("with the reference as adata: ", Message.of(error))) from None
    is_whole = origin.coordinates(basis) == slice(0, None)
    key = key_added or (basis if is_whole else f"{basis}_placed")
    name = slots.short_name(adata, key)
    earlier = adata.uns.get(UNS, {}).get(name, {}).get("place", {}).get("fingerprints", ())
    if key in adata.obsm and np.isin(fingerprints(adata.obsm[key]), earlier).sum() < adata.n_obs:
        raise ValueError(f"adata has its own obsm[{key!r}]; name another key with key_added")
    is_projected = origin.matrix == "obsm/X_pca" and use_rep is None
    in_genes = None
    if is_projected:
        projected = _projected(adata, reference, data)
        _, _, new, old_genes, new_genes = slots.together(data, embedding, *projected)
        in_genes = seen_from(new_genes, "adata", old_genes, Metric("euclidean"), "reference")
        sample = MOST_COMPARED if sample is None and data.shape[0] > MOST_COMPARED else sample
    elif origin.matrix.startswith("obsm/"):
        if origin.matrix == "obsm/X_pca" and _differ(adata.varm, reference.varm, "PCs"):
            raise ValueError(
                "adata's X_pca is of its own components, which are another space; leave out "
                "use_rep, and the cells are projected on the reference's"
            )
        new = slots.representation(adata, origin)
    else:
        new = _genes(adata, origin, reference, origin.columns(reference.n_vars, reference.var))
    old, points, new = slots.together(data, embedding, new)
    parsed = Metric.parse(origin.metric, origin.p)
    found = placement(old, points, new, k, parsed, sample, rng, as_execution(execution), in_genes)
    record = slots.recorded(basis=basis, k=found.k, sample=sample, projected=is_projected)
    record["fingerprints"] = fingerprints(found.embedding)
    target = slots.destination(adata, copy)
    slots.store(target, name, {"place": record | slots.settings(origin)})
    target.obsm[key] = found.embedding if Device.of(embedding).is_cupy else to_host(found.embedding)
    target.obs[f"{name}_kept"] = to_host(found.kept)
    target.obs[f"{name}_p_value"] = to_host(found.p_value)
    return target if copy else None


def _differ(own: Mapping[str, Any], theirs: Mapping[str, Any], key: str) -> bool:
    """Whether both have an entry, and not the same one."""
    if key not in own or key not in theirs:
        return False
    return not np.array_equal(to_host(own[key]), to_host(theirs[key]))


def _genes(adata: AnnData, origin: Origin, reference: AnnData, used: slice | np.ndarray) -> Array:
    """The matrix of `adata`, in the columns that are `used` of the reference's."""
    values = slots.representation(adata, Origin(origin.matrix))
    is_alike = adata.var_names.equals(reference.var_names)
    columns = used if is_alike else _by_name(adata, reference, used)
    if origin.matrix == "X" and "std" in reference.var:
        theirs = reference.var["std"].iloc[used]
        if "std" in adata.var and not np.allclose(adata.var["std"].iloc[columns], theirs):
            raise _scaled_otherwise("was scaled by its own means")
        old = dense_rows(slots.representation(reference, Origin("X")), CHECKED_CELLS)
        if old.min() < 0 <= values.min():
            raise _scaled_otherwise("was not")
    return values[:, columns]


def _scaled_otherwise(how: str) -> ValueError:
    return ValueError(
        f"the reference was scaled, and adata {how}; take the cells from before any "
        "sc.pp.scale, and scale them by the reference's var['mean'] and var['std']"
    )


def _by_name(adata: AnnData, reference: AnnData, used: slice | np.ndarray) -> np.ndarray:
    if not (adata.var_names.is_unique and reference.var_names.is_unique):
        raise ValueError("genes cannot be matched by repeated names; call var_names_make_unique")
    names = reference.var_names[used]
    columns = adata.var_names.get_indexer(names)
    if (missing := names[columns < 0]).size:
        raise ValueError(
            f"adata lacks {missing.size:,} of the genes behind the reference's map, "
            f"first {missing[0]!r}"
        )
    return columns


def _projected(adata: AnnData, reference: AnnData, components: Array) -> tuple[Array, ...]:
    """The new cells on the reference's axes; then the genes behind those, of the old and the new.

    Components of their own would be another space.
    """
    advice = "put both in one space under one key of obsm, and name that with use_rep"
    if "PCs" not in reference.varm:
        raise ValueError(f"the reference has no varm['PCs'] to project new cells by; {advice}")
    source = Origin(path(None, reference.uns.get("pca", {}).get("params", {}).get("layer")) or "X")
    loadings = to_host(reference.varm["PCs"])[:, : components.shape[1]].astype(np.float64)
    used = np.flatnonzero(loadings.any(axis=1))
    old_genes = slots.representation(reference, source)
    old = to_host(dense_rows(old_genes, CHECKED_CELLS))
    scores = to_host(dense_rows(components, CHECKED_CELLS))
    is_alike = loadings.shape[1] == scores.shape[1]
    centres = old @ loadings - scores if is_alike else scores
    if not is_alike or np.ptp(centres, axis=0).max() > TOLERANCE * np.abs(scores).max():
        raise ValueError(
            f"the reference's {source} and varm['PCs'] no longer give its X_pca; {advice}"
        )
    genes = _genes(adata, source, reference, used)
    device = Device.of(genes)
    new = genes @ device.asarray(loadings[used]) - device.asarray(centres.mean(axis=0))
    return new, old_genes if used.size == old_genes.shape[1] else old_genes[:, used], genes
