"""What an AnnData records of its embeddings, for `tl` and the commands alike.

A matrix is named by its path: "X", "obsm/X_pca" or "layers/counts".
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.errors import Message, Phrase
from drstable_xp.runtime.arrays import Array, is_sparse, to_host
from drstable_xp.spaces.metrics import ALIASES, ON_ANY_DEVICE, SCIPY_ONLY, MetricLike

UNS = "drstable_xp"
WIDEST_MAP = 3
FIELDS = ("params", "connectivities_key", "variance_ratio")  # all that is read of scanpy's entries
_MOST_WITHOUT_PCA = 50  # scanpy's settings.N_PCS
_PCA = "obsm/X_pca"
_REMEDIES = {
    "matrix": Phrase("name the data with use_rep or layer", "name the data, as in FILE:X_pca"),
    "n_pcs": Phrase("pass n_pcs", "pass --n-pcs"),
    "metric": Phrase("pass metric", "pass --metric"),
    "p": Phrase("pass metric", "pass --metric"),
}

_Params = Mapping[str, Any]


@dataclass(frozen=True)
class Origin:
    """The data that embeddings are judged against. An empty or None field is still open."""

    matrix: str = ""
    n_pcs: int | None = None
    metric: MetricLike = ""
    p: float = 2.0
    mask_var: str | None = None
    has_batches: bool = False

    def __str__(self) -> str:
        genes = f", {self.mask_var} columns" if self.mask_var else ""
        return self.matrix + genes + (f", first {self.n_pcs} columns" if self.n_pcs else "")

    def columns(self, width: int, var: Any) -> Any:
        """An index for the columns of `matrix` that are the data."""
        if self.mask_var:
            if self.mask_var not in var:
                raise _refusal(f"the PCA used var[{self.mask_var!r}], which is gone", "matrix")
            return np.flatnonzero(var[self.mask_var])[: self.n_pcs]
        if self.n_pcs is None:
            return slice(None)
        return slice(validation.whole_number(self.n_pcs, "n_pcs", 1, width, f" for {self.matrix}"))

    def coordinates(self, key: str) -> slice:
        """The columns of an embedding: all but a diffusion map's first, which is no coordinate.

        The data itself would keep every neighbour, so it stands for the plot that scanpy draws.
        But among batch corrections it stands for doing nothing.
        """
        first = int(key == "X_diffmap")
        if self.matrix != f"obsm/{key}":
            return slice(first, None)
        return slice(self.n_pcs) if self.has_batches else slice(first, first + 2)


@dataclass(frozen=True)
class Records:
    """`widths` has the keys of `obsm`, and `load` gives one of its entries."""

    uns: Mapping[str, Any]
    widths: Mapping[str, int]
    n_vars: int
    load: Callable[[str], Any]

    def origin(self, keys: Collection[str], asked: Origin) -> Origin:
        """What these entries of `obsm` were made from, wherever `asked` leaves it open."""
        records = {where: x for key in keys for where, x in self._records(key).items()}
        has_map = any(self.widths[x] <= WIDEST_MAP and self._pca(x) is None for x in keys)
        if has_map and not records:
            records = self._graphs()
        found = {
            where: self._followed(where, params, asked)
            for where, params in records.items()
            if asked.matrix in ("", self._matrix(params))
        }
        if found:
            return self._agreed(found)
        asked = replace(asked, metric=asked.metric or "euclidean")
        return asked if asked.matrix else self._unrecorded(() if has_map else keys, asked)

    def matrices(self) -> set[str]:
        """Those that a map without a record of its own may be of."""
        graphs = {self._matrix(params) for params in self._graphs().values()}
        return graphs or {self._unrecorded((), Origin()).matrix}

    def is_fitted(self, key: str) -> bool:
        """Whether the entry is a map from `tl.refine`, under whatever key it now stands."""
        records = self._refinements().items()
        return any(x.get("fitted") and self.describes(name, key) for name, x in records)

    def describes(self, name: str, key: str) -> bool:
        """Whether `tl.refine` wrote this entry's rows when it stored its record under `name`."""
        record = self._refinements().get(name)
        if record is None:
            return False
        if "fingerprints" not in record:  # release 0.1.0 kept only the name
            return key == (f"X_{name}" if f"X_{name}" in self.widths else name)
        rows = fingerprints(self.load(key))
        return bool(rows.size and np.isin(rows, record["fingerprints"]).all())

    def _refinements(self) -> dict[str, _Params]:
        return {name: x["refine"] for name, x in _entries(self.uns.get(UNS)) if "refine" in x}

    def _records(self, key: str) -> dict[str, _Params]:
        """By where they stand. Scanpy does not note which graph a map is of, so it may be any."""
        for name in key, key.removeprefix("X_"):
            record = self._refinements().get(name, {})
            if "fingerprints" in record and self.describes(name, key):
                return {f"uns[{UNS!r}][{name!r}]": record}
        name = {"X_umap": "umap", "X_tsne": "tsne"}.get(key, key)
        params = _params(self.uns.get(name))
        if "perplexity" in params:
            return {f"uns[{name!r}]": params}
        is_umap = key == "X_umap" or {"a", "b"} <= params.keys()
        return self._graphs() if is_umap or key.startswith(("X_diffmap", "X_draw_graph")) else {}

    def _graphs(self) -> dict[str, _Params]:
        return {
            f"uns[{name!r}]": _params(entry)
            for name, entry in _entries(self.uns)
            if _params(entry) and (name == "neighbors" or "connectivities_key" in entry)
        }

    def _pca(self, key: str) -> _Params | None:
        if key == "X_pca":
            return _params(self.uns.get("pca"))
        entry = dict(_entries(self.uns)).get(key, {})
        return _params(entry) if "variance_ratio" in entry else None

    def _matrix(self, params: _Params) -> str:
        """By scanpy's rule."""
        was_cut = self.widths.get("X_pca", 0) > self.n_vars  # to a few genes, after the PCA
        has_few_genes = 0 < self.n_vars <= _MOST_WITHOUT_PCA and not was_cut
        is_small = params.get("n_pcs") == 0 or has_few_genes
        return path(params.get("use_rep"), params.get("layer")) or ("X" if is_small else _PCA)

    def _followed(self, where: str, params: _Params, asked: Origin) -> Origin:
        matrix = self._matrix(params)
        slot, _, key = matrix.partition("/")
        if slot == "obsm" and key not in self.widths:
            raise _refusal(f"{where} was made from {matrix}, which is gone", "matrix")
        if "bbknn" in params and not asked.matrix:
            raise _refusal(f"{where} is from BBKNN, whose correction is in no matrix", "matrix")
        n_pcs = params.get("n_pcs")
        if slot != "obsm" and "fingerprints" not in params:  # scanpy never cuts X
            n_pcs = None
        if slot == "obsm" and "perplexity" not in params:  # t-SNE does not note its n_pcs
            n_pcs = min(n_pcs or self.widths[key], self.widths[key])
        n_pcs = n_pcs if asked.n_pcs is None else asked.n_pcs
        metric, p = (asked.metric, asked.p) if asked.metric else _metric(where, params)
        return Origin(matrix, n_pcs, metric, p, params.get("mask_var"))

    def _agreed(self, found: dict[str, Origin]) -> Origin:
        agreed: dict[str, Any] = {}
        for field in _REMEDIES:
            values = {getattr(x, field): where for where, x in found.items()}
            values.pop(None, None)
            if len(values) > 1:
                said = " and ".join(f"{value} in {where}" for value, where in values.items())
                raise _refusal(f"the records differ in their {field}: {said}", field)
            agreed[field] = next(iter(values), None)
        if agreed["n_pcs"] == self.widths.get(agreed["matrix"].removeprefix("obsm/")):
            agreed["n_pcs"] = None
        return replace(next(iter(found.values())), **agreed)

    def _unrecorded(self, latent: Collection[str], asked: Origin) -> Origin:
        """The principal components, or what they were made from if they are to be judged."""
        params = next((x for x in map(self._pca, latent) if x is not None), None)
        if params is None:
            return replace(asked, matrix=_PCA if "X_pca" in self.widths else "X")
        mask = params.get("mask_var", params.get("use_highly_variable") and "highly_variable")
        if isinstance(mask, np.ndarray):
            raise _refusal("the PCA used a mask that is no column of var", "matrix")
        return replace(asked, matrix=path(None, params.get("layer")) or "X", mask_var=mask or None)


def path(use_rep: str | None, layer: str | None) -> str:
    if layer:
        return f"layers/{layer}"
    return f"obsm/{use_rep}" if use_rep and use_rep != "X" else use_rep or ""


def fingerprints(points: Array) -> np.ndarray:
    """A hash of each row, so that a map is known again in a subset, another order or float32."""
    host = np.empty(0) if is_sparse(points) else np.asarray(to_host(points))
    if host.ndim != 2 or host.dtype.kind not in "fiu":
        return np.empty(0, np.uint32)
    hashes = np.zeros(len(host), np.uint32)
    with np.errstate(over="ignore"):
        for column in host.T:
            hashes = (hashes ^ column.astype(np.float32).view(np.uint32)) * np.uint32(16777619)
    return hashes


def _entries(mapping: Any) -> list[tuple[str, _Params]]:
    items = mapping.items() if isinstance(mapping, Mapping) else ()
    return [(name, x) for name, x in items if isinstance(x, Mapping)]


def _params(entry: Any) -> dict[str, Any]:
    """Old files hold each value as an array of one."""
    params = dict(_entries(entry)).get("params", {})
    return {
        name: x.item() if isinstance(x, np.ndarray | np.generic) and x.size == 1 else x
        for name, x in params.items()
        if x is not None
    }


def _metric(where: str, params: _Params) -> tuple[MetricLike, float]:
    metric = params.get("metric", "euclidean")
    options = dict(params.get("metric_kwds", {}))
    if not callable(metric):
        metric = ALIASES.get(metric.lower(), metric.lower())
    p = float(options.pop("p", params.get("p", 2))) if metric == "minkowski" else 2.0
    if options or not (callable(metric) or metric in ON_ANY_DEVICE | SCIPY_ONLY):
        kwds = f" with metric_kwds {', '.join(options)}" if options else ""
        raise _refusal(f"{where} has the metric {metric!r}{kwds}, which is not offered", "metric")
    return metric, p


def _refusal(cause: str, field: str) -> ValueError:
    return ValueError(Message(f"{cause}; ", _REMEDIES[field]))
