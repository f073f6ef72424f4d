"""Take matrices from an AnnData, and choose where results go. anndata itself is not imported."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from drstable_xp import inputs
from drstable_xp.backend import Array, Place, is_sparse, on_device
from drstable_xp.hints import AnnData

UNS = "drstable_xp"
WIDEST_MAP = 3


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


def representation(
    adata: AnnData, use_rep: str | None, layer: str | None, n_pcs: int | None
) -> tuple[Array, dict[str, Any]]:
    """The data that the maps are of, and the settings to record of it."""
    if use_rep is not None and layer is not None:
        raise ValueError("give use_rep or layer, not both")
    if layer is not None:
        name, values = f"layers[{layer!r}]", adata.layers[_known(layer, "layers", adata.layers)]
    elif (use_rep := use_rep or ("X_pca" if "X_pca" in adata.obsm else "X")) != "X":
        name, values = f"obsm[{use_rep!r}]", adata.obsm[_known(use_rep, "obsm", adata.obsm)]
    elif (values := adata.X) is None:
        raise ValueError("adata has no X; name the data with use_rep or layer")
    else:
        name = "X"
    data = inputs.as_features(inputs.as_array(values, f"adata.{name}"), f"adata.{name}")
    if n_pcs is not None:
        data = data[:, : inputs.whole_number(n_pcs, "n_pcs", 1, data.shape[1], f" for {name}")]
    return data, {"use_rep": use_rep, "layer": layer, "n_pcs": n_pcs}


def basis_key(adata: AnnData, basis: str) -> str:
    is_short = basis not in adata.obsm and f"X_{basis}" in adata.obsm
    return f"X_{basis}" if is_short else _known(basis, "obsm", adata.obsm)


def maps(adata: AnnData, but: str | None) -> list[str]:
    """The keys of what looks like a map."""
    widths = {key: x.shape[-1] for key, x in adata.obsm.items() if key.startswith("X_")}
    if keys := [key for key, width in widths.items() if 1 < width <= WIDEST_MAP and key != but]:
        return keys
    raise ValueError("adata.obsm has no X_ entry of two or three columns; name the maps in bases")


def picture(adata: AnnData, key: str) -> Array:
    """Of a wide entry, the two columns that scanpy draws, without a diffusion map's first."""
    name, first = f"adata.obsm[{key!r}]", int(key == "X_diffmap")
    points = inputs.as_features(inputs.as_array(adata.obsm[key], name), name)
    return points[:, first : first + 2] if first or points.shape[1] > WIDEST_MAP else points


def column(adata: AnnData, groupby: Hashable | None) -> Any:
    if groupby is None:
        return None
    if not isinstance(groupby, Hashable):
        raise TypeError(
            f"groupby names a column of adata.obs, so it cannot be a {type(groupby).__name__}"
        )
    values = adata.obs[_known(groupby, "obs", adata.obs.columns)]
    if missing := int(values.isna().sum()):
        raise ValueError(f"adata.obs[{groupby!r}] has no value in {missing:,} rows; fill them in")
    return values.reset_index(drop=True)


def together(*arrays: Array) -> list[Array]:
    """All on the GPU if one is: rapids-singlecell leaves some entries on the host."""
    device = next((x.device for x in map(Place.of, arrays) if x.is_cupy), None)
    if device is None:
        return list(arrays)
    with device:
        return [on_device(x, "cuda") if _is_on_host(x) else x for x in arrays]


def _is_on_host(x: Array) -> bool:
    return isinstance(x.data if is_sparse(x) else x, np.ndarray)


def destination(adata: AnnData, copy: bool, key: str, entries: dict[str, Any]) -> AnnData:
    """The object to write to, with `entries` added under `key`."""
    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    stored = dict(adata.uns.get(UNS, {}))
    adata.uns[UNS] = stored | {key: {**stored.get(key, {}), **entries}}
    return adata


def recorded(**settings: Any) -> dict[str, Any]:
    """As h5ad can hold them: no None, and a function by its name."""
    given = {key: x for key, x in settings.items() if x is not None}
    return {key: getattr(x, "__name__", repr(x)) if callable(x) else x for key, x in given.items()}


def _known(key: Any, slot: str, keys: Iterable[Any]) -> Any:
    if key not in (keys := list(keys)):
        shown = ", ".join(map(repr, keys[:12])) + ", …" * (len(keys) > 12)
        raise ValueError(f"adata.{slot} has no {key!r}; it has {shown or 'nothing'}")
    return key
