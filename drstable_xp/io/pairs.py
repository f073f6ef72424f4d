"""Tell a list of pairs, each with its distance, from a table of samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

# With fewer samples, every pair of them may be listed by chance.
_FEWEST = 5


def lists_pairs(words: Sequence[list[str]], values: np.ndarray, *, has_header: bool) -> bool:
    """`words` are the table's columns of text. Other figures may follow where none is headed."""
    width = values.shape[1]
    if len(words) == 2 and width == 1:
        first, second = map(set, words)
        return len(first & second) >= max(3, len(first | second) - 2)
    if len(words) >= 2 and width and not has_header:
        return _has_every_pair(words[0], words[1], values[:, 0])
    return not words and width == 3 and _has_every_pair(*values.T)


def _has_every_pair(first: Any, second: Any, distances: np.ndarray) -> bool:
    """Each with one distance in either direction, and none from a sample to itself."""
    names, ends = np.unique(np.concatenate([first, second]), return_inverse=True)
    n, (i, j) = len(names), np.sort(ends.reshape(2, -1), axis=0)
    if n < _FEWEST or not n * (n - 1) // 2 <= len(i) <= n * n or distances[i == j].any():
        return False
    pairs, at, which = np.unique(i * n + j, return_index=True, return_inverse=True)
    is_whole = np.count_nonzero(pairs // n != pairs % n) == n * (n - 1) // 2
    return is_whole and np.allclose(distances, distances[at][which])
