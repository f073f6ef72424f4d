"""What a ranking was made from, kept so that it can be made again in other ways."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.execution.settings import Execution
from drstable_xp.runtime.arrays import Array
from drstable_xp.workflows.ranking.indicators import listed
from drstable_xp.workflows.ranking.lines import Fitter
from drstable_xp.workflows.ranking.places import turned

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """The `fitter`, the `weights` and the mask of `gaps` are of the columns that count, `kept`."""

    fitter: Fitter
    weights: np.ndarray
    gaps: Array | None
    is_standardized: bool
    score: Array
    items: pd.Index
    indicators: pd.Index
    kept: np.ndarray
    execution: Execution
    finished: dict[str, Any] = field(default_factory=dict)

    def rescored(
        self,
        execution: Execution,
        *,
        method: str | None = None,
        factors: np.ndarray | float = 1.0,
        values: Array | None = None,
    ) -> Array:
        """By another method, with the weights times some factors, or from other values."""
        fitter = self.fitter
        if values is not None:
            fitter = Fitter(values, fitter.signs, fitter.line)
        score = fitter.scores(method or fitter.line.method, self.weights * factors, execution)
        return turned(score, self.score) if fitter.signs is None else score

    def checked_pca(self) -> str:
        """The name "pca", or "mean" if that takes its place. Warns of what directions change."""
        if self.fitter.signs is None or self.kept.size == 1:
            return "pca"
        by_mean, by_pca = (
            self.fitter.coefficients(method, self.weights, self.execution)
            for method in ("mean", "pca")
        )
        if np.array_equal(by_pca, by_mean):
            validation.warn("pca gives way to the mean, as the indicators oppose each other evenly")
            return "mean"
        if ignored := listed(self.indicators[self.kept[by_pca == 0]]):
            validation.warn(f"pca gives no weight to what opposes the rest: {ignored}")
        return "pca"
