"""The recall for any number of candidates, from the other space's ranks of the true neighbours."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from drstable_xp.core import validation
from drstable_xp.quality.sampling import Sample, share_interval


@dataclass(frozen=True)
class RecallCurve:
    """On the host. `ranks` has the shape (rows, k), and `most` candidates are all the rows."""

    ranks: np.ndarray
    sample: Sample
    most: int

    def each(self, m: int) -> np.ndarray:
        """Each row's own recall from m candidates."""
        return np.count_nonzero(self.ranks <= m, axis=1) / self.ranks.shape[1]

    def at(self, m: int) -> float:
        if self.sample.is_even:  # correctly rounded, so that 19 of 20 reach a target of 0.95
            return int(np.count_nonzero(self.ranks <= m)) / self.ranks.size
        return float(self.sample.mean(self.each(m)))

    def ends(self, m: int) -> np.ndarray:
        """Of the 95% interval."""
        if m >= self.most:
            return np.ones(2)
        rows = self.ranks.shape[0]
        (variance,), (freedom,) = self.sample.error(self.each(m)[:, None])
        freedom = freedom if variance else rows - 1
        drawn = rows / self.sample.sizes.sum()
        return share_interval(self.at(m), variance, freedom, self.ranks.size, drawn)

    def over(self, m: Any, value: Callable[[int], Any]) -> np.ndarray:
        """A `value` of one number of candidates, or of several along the last axis."""
        values = np.transpose([value(x) for x in validation.whole_numbers(m, "m", 1, 2**62)])
        return values if np.ndim(m) else values[..., 0]

    def fewest(self, recall: float, value: Callable[[int], float]) -> int:
        """The least m at which a rising `value` reaches the `recall`."""
        if validation.positive(recall, "recall") > 1:
            raise ValueError(f"recall must be a share of at most 1, such as 0.95, not {recall!r}")
        return 1 + bisect_left(range(1, self.most), recall, key=value)
