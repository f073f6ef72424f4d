"""The local inverse Simpson index (LISI): the effective number of batches around a row."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from drstable_xp.execution.jobs import Accumulator
from drstable_xp.execution.neighbours import NeighbourJob
from drstable_xp.execution.planning import Plan
from drstable_xp.execution.searching import run_search
from drstable_xp.execution.settings import Execution, Resources, unnamed
from drstable_xp.runtime.arrays import Array, Device, namespace
from drstable_xp.search.rows import along_rows, count_below
from drstable_xp.spaces.base import Space

NEIGHBOURS = 90  # whose weights have a perplexity of a third of their number
SHUFFLE_SEED = 0x1151  # any but one that a caller might have shuffled their rows with
# The logarithm of β is bisected between these, for distances from 0 to 1.
LOWEST, HIGHEST, BISECTIONS = -2.0, 62.0, 30


@dataclass(frozen=True)
class Mixing(Accumulator):
    """Each row's index, and the same with the batches shuffled among the samples."""

    values: Array
    by_chance: Array


def mixing(embedding: Space, rows: Array, batches: np.ndarray, execution: Execution) -> Mixing:
    """`batches` has each sample's number."""
    k = min(NEIGHBOURS, embedding.n - 1)
    shuffled = np.random.default_rng(SHUFFLE_SEED).permutation(batches)
    both = tuple(embedding.device.asarray(x) for x in (batches, shuffled))
    job = _MixingJob(embedding, k, rows=rows, ties="fair", batches=both)
    return run_search(job, unnamed(execution), "mixing")


@dataclass(frozen=True)
class _MixingJob(NeighbourJob):
    batches: tuple[Array, ...] = field(kw_only=True)

    def bind(self, resources: Resources) -> tuple[Plan, Callable[[slice], Any]]:
        plan, search = super().bind(resources)

        def work(block: slice) -> Mixing:
            found = search(block)
            weights = _weights(found.distances, max(self.k / 3, 1))
            return Mixing(*(1 / _simpson(weights, x[found.samples]) for x in self.batches))

        return plan, work


def _weights(distances: Array, perplexity: float) -> Array:
    """In proportion to exp(−β·distance), with each row's β set for that perplexity."""
    device = Device.of(distances)
    xp = device.xp
    gaps = distances - distances[:, :1]
    gaps /= xp.where(gaps[:, -1:] > 0, gaps[:, -1:], 1.0)
    log_beta = device.full((gaps.shape[0], 1), (LOWEST + HIGHEST) / 2)
    for step in range(BISECTIONS):
        exponents = gaps * -xp.exp(log_beta)
        weights = xp.exp(exponents)
        total = xp.sum(weights, axis=1, keepdims=True)
        entropy = xp.log(total) - xp.vecdot(weights, exponents)[:, None] / total
        log_beta += xp.sign(entropy - math.log(perplexity)) * (HIGHEST - LOWEST) / 2 ** (step + 2)
    return weights / total


def _simpson(weights: Array, batches: Array) -> Array:
    """Σ (a batch's share of the weight)², with no table over all the batches."""
    xp = namespace(weights)
    order = xp.argsort(batches, axis=1, stable=True)
    batches, weights = along_rows(batches, order), along_rows(weights, order)
    running = xp.cumulative_sum(weights, axis=1, include_initial=True)
    own_share = along_rows(running, count_below(batches, batches + 1))
    own_share -= along_rows(running, count_below(batches, batches))
    return xp.vecdot(weights, own_share)
