"""What a method says about the input that it expects."""

from __future__ import annotations

import inspect
from typing import Any


def settings(method: Any, params: dict[str, Any]) -> dict[str, Any]:
    """An estimator's settings or a callable's defaults, with `params` over them."""
    if hasattr(method, "named_steps"):
        name, first = method.steps[0]  # only a pipeline's first step sees the input
        own = {k.removeprefix(f"{name}__"): x for k, x in params.items()}
        return settings(first, own)
    if hasattr(method, "get_params") and not isinstance(method, type):
        return method.get_params() | params
    try:
        taken = inspect.signature(method).parameters
    except (TypeError, ValueError):  # a name, or a compiled function without a signature
        return params
    return {name: x.default for name, x in taken.items()} | params


def input_metric(given: dict[str, Any]) -> Any:
    """The metric in these settings, which is "affinity" for any matrix of similarities."""

    def is_precomputed(*keys: str) -> bool:
        return any(str(given.get(x)).lower() == "precomputed" for x in keys)

    if is_precomputed("metric", "dissimilarity"):
        return "precomputed"
    if is_precomputed("kernel", "affinity"):
        return "affinity"
    metric = given.get("metric")
    unset = metric is None or metric is inspect.Parameter.empty or isinstance(metric, bool)
    return "euclidean" if unset else metric
