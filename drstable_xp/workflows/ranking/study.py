"""What a ranking was made from, kept so that it can be made again in other ways."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from drstable_xp.execution.settings import Execution
from drstable_xp.runtime.arrays import Array
from drstable_xp.workflows.ranking.lines import Fitter
from drstable_xp.workflows.ranking.places import turned

if TYPE_CHECKING:
    import pandas as pd


class Study:
    """The `fitter` and the `weights` are of the table's columns that count, `kept`."""

    def __init__(
        self,
        fitter: Fitter,
        weights: np.ndarray,
        score: Array,
        items: pd.Index,
        indicators: pd.Index,
        kept: np.ndarray,
        execution: Execution,
    ) -> None:
        self.fitter = fitter
        self.weights = weights
        self.score = score
        self.items = items
        self.indicators = indicators
        self.kept = kept
        self.execution = replace(execution, client=None)  # a result outlives its cluster
        self.finished: dict[str, Any] = {}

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
