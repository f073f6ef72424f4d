"""Inputs made from integers, so that they are the same on every platform."""

import hashlib

import numpy as np

N = 40


def integers(seed, width):
    """N rows of values from 0 to 255."""
    stream = hashlib.shake_128(seed.encode()).digest(N * width)
    return np.frombuffer(stream, np.uint8).reshape(N, width).astype(np.int64)


# Tenths and sevenths are not exact in binary, so the order of rounding shows.
X = (integers("original", 6) - 128) / 10
Y = X[:, :2] + integers("noise", 2) / 70
TIED = integers("ties", 4) % 3
MOSTLY_ZERO = np.hstack([X[:, :1] + 20, integers("values", 30) / 7 * (integers("mask", 30) < 60)])
LABELS = ["abc"[i] for i in integers("labels", 1)[:, 0] % 3]
