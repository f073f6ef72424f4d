"""Which way is up: as given for each indicator, or as the data and `orient` say."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from drstable_xp.errors import Message, Phrase
from drstable_xp.runtime.arrays import Array, namespace, to_host
from drstable_xp.workflows.ranking.indicators import (
    ORIENT,
    IndicatorTable,
    centred,
    listed,
    standardized,
)

DIRECTIONS = Phrase("directions", "--directions")
WEAK = 0.2  # a correlation that sets no direction, unless it is 3 standard errors from 0
NEGLIGIBLE = 1e-9  # a loading whose sign is rounding


def given_signs(directions: Any, named: IndicatorTable) -> np.ndarray | None:
    if directions is None:
        return None
    signs = named.per_indicator(directions, DIRECTIONS)
    if wrong := listed(named.indicators[np.abs(signs) != 1]):
        raise ValueError(Message(DIRECTIONS, f" must be +1 or -1, and is not for {wrong}"))
    return signs.astype(np.int64)


def loadings_of(values: Array, score: Array) -> tuple[np.ndarray, np.ndarray]:
    """Each column's correlation with the score, and its share of the variance."""
    xp = namespace(values)
    unit_score = standardized(score[:, None])[:, 0]
    values, units = centred(values)
    spreads = xp.std(values, axis=0)
    correlations = to_host(unit_score @ values / spreads) / values.shape[0]
    variances = to_host(spreads * (units / xp.max(units))) ** 2
    return np.clip(correlations, -1, 1), variances / variances.sum()


def oriented(score: Array, values: Array, guide: Array | None, names: Any) -> Array:
    """The score or its negative. Asks where the data do not say which way is up."""
    ask = Message("say which way is up with ", DIRECTIONS, ", +1 or -1 for each indicator, or ")
    if guide is not None:
        lead = float(namespace(guide).mean(guide * standardized(score[:, None])[:, 0]))
        if abs(lead) < min(WEAK, 3 / math.sqrt(score.shape[0])):
            said = f" has a correlation of only {abs(lead):.2f} with the score; "
            raise ValueError(Message(ORIENT, said, ask, "name another indicator"))
        return score if lead > 0 else -score
    loadings = loadings_of(values, score)[0]
    rising = listed(names[loadings > NEGLIGIBLE])
    falling = listed(names[loadings < -NEGLIGIBLE])
    if rising and falling:
        said = f"the indicators {rising} run against {falling}; "
        raise ValueError(Message(said, ask, "with ", ORIENT, ", one in which higher is better"))
    return score if rising else -score


def implied_signs(score: Array, values: Array) -> np.ndarray:
    return np.where(loadings_of(values, score)[0] < -NEGLIGIBLE, -1, 1)
