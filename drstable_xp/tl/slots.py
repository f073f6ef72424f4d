"""Take matrices from an AnnData, and choose where results go. anndata itself is not imported."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.core.typing import AnnData
from drstable_xp.runtime.arrays import Array, Device, is_sparse, on_device
from drstable_xp.spaces.metrics import MetricLike
from drstable_xp.tl.provenance import UNS, WIDEST_MAP, Origin, Records, path


def checked(adata: Any, copy: bool) -> None:
    if not (hasattr(adata, "obsm") and hasattr(adata, "obs")):
        raise TypeError(
            f"adata must be an AnnData, not {type(adata).__name__}; the functions outside "
            "drstable_xp.tl take arrays and data frames"
        )
    if adata.isbacked and adata.is_view and not copy:
        raise ValueError("a view of a backed AnnData cannot be written to; pass copy=True")
    if not isinstance(adata.uns.get(UNS, {}), Mapping):
        raise ValueError(f"adata.uns[{UNS!r}] holds something else; rename or delete it")


def records(adata: AnnData) -> Records:
    widths = {key: x.shape[1] if x.ndim > 1 else 1 for key, x in adata.obsm.items()}
    return Records(adata.uns, widths, adata.n_vars, adata.obsm.__getitem__)


def asked(
    use_rep: str | None, layer: str | None, n_pcs: int | None, metric: MetricLike | None
) -> Origin:
    if use_rep is not None and layer is not None:
        raise ValueError("give use_rep or layer, not both")
    return Origin(path(use_rep, layer), n_pcs, metric or "")


def representation(adata: AnnData, origin: Origin) -> Array:
    slot, _, key = origin.matrix.partition("/")
    name = f"adata.{slot}"
    values = getattr(adata, slot)
    if key:
        name = f"{name}[{key!r}]"
        values = values[_known(key, slot, values)]
    if values is None:
        raise ValueError("adata has no X; name the data with use_rep or layer")
    data = validation.as_features(validation.as_array(values, name), name)
    is_whole = origin.n_pcs is None and origin.mask_var is None
    return data if is_whole else data[:, origin.columns(data.shape[1], adata.var)]


def settings(origin: Origin) -> dict[str, Any]:
    """The origin in the words of the arguments, to record."""
    slot, _, key = origin.matrix.partition("/")
    return recorded(
        **{"layer" if slot == "layers" else "use_rep": key or slot},
        n_pcs=origin.n_pcs,
        mask_var=origin.mask_var,
        metric=origin.metric,
        p=origin.p if origin.metric == "minkowski" else None,
    )


def short_name(adata: AnnData, key: str) -> str:
    """Without "X_", unless that is another entry's key."""
    name = key.removeprefix("X_")
    return key if name in adata.obsm else name


def refined_key(adata: AnnData, key: str) -> str:
    needs_prefix = not key.startswith("X_") and f"X_{key}" not in adata.obsm
    return f"{'X_' if needs_prefix else ''}{key}_refined"


def hand_on(adata: AnnData, name: str, key: str) -> None:
    """Before the refined map at `key` is replaced, give its record to any copies of it."""
    known = records(adata)
    for other in known.widths:
        if other != key and known.describes(name, other) and known.is_fitted(other):
            store(adata, short_name(adata, other), {"refine": dict(adata.uns[UNS][name]["refine"])})


def basis_key(adata: AnnData, basis: str) -> str:
    is_short = basis not in adata.obsm and f"X_{basis}" in adata.obsm
    return f"X_{basis}" if is_short else _known(basis, "obsm", adata.obsm)


def maps(adata: AnnData, asked: Origin) -> list[str]:
    """The keys of what looks like a map, but for the data itself."""
    known = records(adata)
    keys = [
        x for x, width in known.widths.items() if x.startswith("X_") and 1 < width <= WIDEST_MAP
    ]
    data = known.origin(keys, asked).matrix
    if keys := [key for key in keys if f"obsm/{key}" != data]:
        return keys
    raise ValueError("adata.obsm has no X_ entry of two or three columns; name the maps in bases")


def embedding(adata: AnnData, key: str, origin: Origin) -> Array:
    name = f"adata.obsm[{key!r}]"
    points = validation.as_features(validation.as_array(adata.obsm[key], name), name)
    return points[:, origin.coordinates(key)]


def column(adata: AnnData, key: Hashable | None, argument: str = "groupby") -> Any:
    if key is None:
        return None
    if not isinstance(key, Hashable):
        raise TypeError(
            f"{argument} names a column of adata.obs, so it cannot be a {type(key).__name__}"
        )
    values = adata.obs[_known(key, "obs", adata.obs.columns)]
    if missing := int(values.isna().sum()):
        raise ValueError(f"adata.obs[{key!r}] has no value in {missing:,} rows; fill them in")
    return values.reset_index(drop=True)


def together(*arrays: Array) -> list[Array]:
    """All on the GPU if one is: rapids-singlecell leaves some entries on the host."""
    device = next((x.handle for x in map(Device.of, arrays) if x.is_cupy), None)
    if device is None:
        return list(arrays)
    with device:
        return [on_device(x, "cuda") if _is_on_host(x) else x for x in arrays]


def _is_on_host(x: Array) -> bool:
    return isinstance(x.data if is_sparse(x) else x, np.ndarray)


def destination(adata: AnnData, copy: bool) -> AnnData:
    if not copy:
        return adata
    return adata.to_memory(copy=True) if adata.isbacked else adata.copy()


def store(adata: AnnData, key: str, entries: dict[str, Any]) -> None:
    stored = dict(adata.uns.get(UNS, {}))
    adata.uns[UNS] = stored | {key: {**stored.get(key, {}), **entries}}


def recorded(**settings: Any) -> dict[str, Any]:
    """As h5ad can hold them: no None, and a function by its name."""
    given = {key: x for key, x in settings.items() if x is not None}
    return {key: getattr(x, "__name__", repr(x)) if callable(x) else x for key, x in given.items()}


def _known(key: Any, slot: str, keys: Iterable[Any]) -> Any:
    if key not in (keys := list(keys)):
        shown = ", ".join(map(repr, keys[:12])) + (", …" if len(keys) > 12 else "")
        raise ValueError(f"adata.{slot} has no {key!r}; it has {shown or 'nothing'}")
    return key
