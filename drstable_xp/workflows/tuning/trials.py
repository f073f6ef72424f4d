"""Score the embeddings of several settings together, and keep only the one that leads."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from drstable_xp.embeddings.base import Embedding
from drstable_xp.execution.settings import Execution
from drstable_xp.quality.measures import (
    MEASURES,
)
from drstable_xp.quality.neighbourhood.evaluation import evaluate_spaces
from drstable_xp.quality.neighbourhood.scores import Evaluation
from drstable_xp.quality.pairing import embedding_space
from drstable_xp.quality.scorer import Score, Scorer
from drstable_xp.runtime.arrays import to_host
from drstable_xp.spaces.base import Space
from drstable_xp.spaces.metrics import Metric
from drstable_xp.workflows.tuning.fitting import Outcome
from drstable_xp.workflows.tuning.result import BESIDE
from drstable_xp.workflows.tuning.ties import Scored, are_tied


@dataclass(frozen=True)
class Trial:
    """What is kept of a setting: its score, its width and metric, and its means of `BESIDE`."""

    scored: Scored
    width: int
    embedding_metric: str
    beside: np.ndarray


@dataclass
class Trials:
    """Settings go by their position. `leader` is the best one's best embedding, and its seed's."""

    scorer: Scorer
    measure: str
    k: int
    target: float | None
    embedding_metric: Metric | None
    done: dict[int, Trial] = field(default_factory=dict)
    errors: dict[int, Exception] = field(default_factory=dict)
    leader: tuple[Embedding, int] | None = None

    def add(self, outcomes: dict[int, Outcome], execution: Execution) -> None:
        fits: dict[int, list[Embedding]] = {}
        spaces: dict[tuple[int, int], Space] = {}
        for at, outcome in outcomes.items():
            if isinstance(outcome, Exception):
                self.errors[at] = outcome
                continue
            try:
                spaces |= {(at, seed): self._space(fit) for seed, fit in enumerate(outcome)}
                fits[at] = outcome
            except ValueError as error:  # the embedding's metric is not defined for it
                self.errors[at] = error.with_traceback(None)
        if not fits:
            return
        scorer = self.scorer
        found = evaluate_spaces(
            scorer.original,
            spaces.values(),
            (self.k,),
            "standard",
            scorer.ties,
            execution,
            scorer.labels,
            scorer.drawn,
        )
        at_k = dict(zip(spaces, found, strict=True))
        values = self._measured(spaces, at_k, execution)
        for at, own in fits.items():
            if at not in self.errors:
                keys = [(at, s) for s in range(len(own))]
                scored = Scored.of([values[key] for key in keys], scorer.drawn is not None)
                beside = [[float(getattr(at_k[key], x)[0]) for x in BESIDE] for key in keys]
                self.done[at] = Trial(
                    scored,
                    spaces[at, 0].given_width,
                    at_k[at, 0].embedding_metric,
                    np.mean(beside, axis=0),
                )
        if self.done and (best := self.order()[0]) in fits:
            luckiest = int(np.argmax(self.direction * self.done[best].scored.values))
            self.leader = fits[best][luckiest], luckiest

    def _space(self, fit: Embedding) -> Space:
        return embedding_space(fit, self.embedding_metric, "the embedding", self.scorer.original)

    def _measured(
        self,
        spaces: dict[tuple[int, int], Space],
        at_k: dict[tuple[int, int], Evaluation],
        execution: Execution,
    ) -> dict[tuple[int, int], Score]:
        """A setting fails if its embedding has no value, as a constant one has no correlation."""
        name, values = self.measure, {}
        if name == "auc":
            return dict(zip(spaces, self.scorer.aucs([*spaces.values()], execution), strict=True))
        for key, scores in at_k.items():
            if MEASURES[name].call == "evaluate":
                each = to_host(getattr(scores.pointwise, name))[:, 0]
                values[key] = Score(float(getattr(scores, name)[0]), each)
                continue
            try:
                values[key] = self.scorer.one(name, spaces[key], self.k, execution)
                if np.isnan(values[key].value):
                    raise ValueError(f"its {name} is not defined")
            except ValueError as error:
                self.errors[key[0]] = error.with_traceback(None)
        return values

    @property
    def direction(self) -> int:
        return MEASURES[self.measure].direction

    def reaches(self, at: int) -> bool:
        mean = self.done[at].scored.mean
        return self.target is not None and self.direction * (mean - self.target) >= 0

    def order(self) -> list[int]:
        """Those that reach the target come first, by their dimensions; then the score decides."""

        def demerit(at: int) -> tuple[float, float, int]:
            trial = self.done[at]
            width = trial.width if self.reaches(at) else np.inf
            return width, -self.direction * trial.scored.mean, trial.width

        return sorted(self.done, key=demerit)

    def tied(self) -> list[int]:
        """When a target has settled the number of dimensions, the rivals are those that have it."""
        best, *rivals = self.order()
        if self.reaches(best):
            rivals = [at for at in rivals if self.done[at].width == self.done[best].width]
        bar, drawn = self.done[best].scored, self.scorer.drawn
        return [
            best,
            *(x for x in rivals if are_tied(self.done[x].scored, bar, len(rivals), drawn)),
        ]
