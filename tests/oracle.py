"""The definitions, computed the slow and obvious way. Shares no code with the package."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np


def reference(name):
    return json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())


def distances(X, root=True):
    X = np.asarray(X, dtype=np.float64)
    total = np.zeros((len(X), len(X)))
    for column in X.T:
        total += (column[:, None] - column) ** 2
    return np.sqrt(total) if root else total


def ranks(D):
    D = np.array(D, dtype=np.float64)
    np.fill_diagonal(D, -1)
    return np.argsort(np.argsort(D, axis=1, kind="stable"), axis=1)


def search(X, rows, k, targets, root=True):
    """For some rows: the k nearest, whether each ties with the next, and the targets' ranks."""
    X = np.asarray(X, dtype=np.float64)
    D = np.zeros((len(rows), len(X)))
    for column in X.T:
        D += (column[rows, None] - column) ** 2
    D = np.sqrt(D) if root else D
    D[np.arange(len(rows)), rows] = -1
    order = np.argsort(D, axis=1, kind="stable")
    near = np.take_along_axis(D, order[:, 1 : k + 1], 1)
    found = np.take_along_axis(np.argsort(order, axis=1), targets, 1)
    return order[:, 1 : k + 1], near[:, 1:] == near[:, :-1], found


def penalties(rho, r, k):
    """Each row's trustworthiness penalty; swap the ranks for continuity."""
    return np.where((r <= k) & (rho > k), rho - k, 0).sum(axis=1)


def score(rho, r, k):
    n = len(rho)
    G = n * k * (2 * n - 3 * k - 1) if k < n / 2 else n * (n - k) * (n - k - 1)
    return float(1 - Fraction(2 * int(penalties(rho, r, k).sum()), G))


def scores(high, low, ks):
    """[T, C] over ks from two distance matrices."""
    rho, r = ranks(high), ranks(low)
    return [[score(rho, r, k) for k in ks], [score(r, rho, k) for k in ks]]


def feature_scores(X, Y, ks):
    return scores(distances(X), distances(Y), ks)
