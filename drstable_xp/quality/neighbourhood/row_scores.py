"""From the penalties of some query rows to their scores."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from drstable_xp.execution.planning import Route
from drstable_xp.execution.settings import Execution
from drstable_xp.quality import formulas
from drstable_xp.quality.chance import Chance, chance_of
from drstable_xp.quality.neighbourhood.penalties import EmbeddingPenalties, PenaltyJob, penalties
from drstable_xp.quality.neighbourhood.scores import BASELINE
from drstable_xp.runtime.arrays import Array, to_host
from drstable_xp.spaces.base import Space


@dataclass(frozen=True)
class RowScores:
    """Of one embedding, by the names of the fields of `Evaluation`.

    each: the measures, of shape (rows, K).
    means: their plain means, the chance levels and the share of ties, each of shape (K,).
    """

    each: dict[str, Array]
    means: dict[str, np.ndarray]
    route: dict[str, Route]
    accelerator: str


@dataclass(frozen=True)
class Scoring:
    """What is to be scored. `rows` are the query rows, and `codes` each sample's group, if any."""

    original: Space
    embeddings: tuple[Space, ...]
    k: tuple[int, ...]
    convention: str
    ties: str
    rows: np.ndarray
    codes: np.ndarray | None

    def run(self, execution: Execution) -> list[RowScores]:
        """In one pass over the original."""
        device, k = self.original.device, self.k
        rows = device.asarray(self.rows)
        codes = None if self.codes is None else device.asarray(self.codes)
        chance = chance_of(self.original, self.ties, execution, max(k))
        job = PenaltyJob(
            self.original, self.embeddings, k, codes, rows=rows, ties=self.ties, spare=chance.spare
        )
        found = penalties(job, execution, "evaluate")
        results = []
        for own, route in zip(found.embeddings, found.routes[1:], strict=True):
            measures = self._measures(own, chance)
            if codes is not None:
                measures[BASELINE] = (formulas.share(k), found.hits)
            each = {name: formula.on(device).each(x) for name, (formula, x) in measures.items()}
            means = {
                name: formula.mean(formulas.exact_total(x), job.n_rows)
                for name, (formula, x) in measures.items()
            }
            means |= chance.levels(self.original.n, k, self.convention)
            n_tied = device.xp.count_nonzero(found.tied | own.tied, axis=0)
            means["tied"] = to_host(n_tied) / job.n_rows
            routes = {"original": found.routes[0], "embedding": route}
            results.append(RowScores(each, means, routes, found.accelerator))
        return results

    def _measures(
        self, sums: EmbeddingPenalties, chance: Chance
    ) -> dict[str, tuple[formulas.Formula, Array]]:
        """Each measure's formula, and the sum that it applies to."""
        n, k = self.original.n, self.k
        rank_score = formulas.rank_score(n, k)
        mrre = formulas.mrre(n, k)
        overlaps = formulas.overlap_scores(n, k, chance.at("lost", k))
        extra = self.original.device.asarray(k) - sums.kept if self.convention == "drstable" else 0
        measures = {
            "trustworthiness": (rank_score, sums.false + extra),
            "continuity": (rank_score, sums.missing + extra),
            **{name: (formula, sums.kept) for name, formula in overlaps.items()},
            "mrre_false": (mrre, sums.false_error),
            "mrre_missing": (mrre, sums.missing_error),
        }
        if sums.hits is not None:
            measures["neighbourhood_hit"] = (formulas.share(k), sums.hits)
        return measures
