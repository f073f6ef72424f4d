"""Pixels, as addresses that hold a PNG file. They are clear where empty, to suit either theme."""

from __future__ import annotations

import base64
import io

import numpy as np
from PIL import Image

SIDE = 1000


def png(pixels: np.ndarray) -> str:
    """From bytes of shape (height, width, RGBA)."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "png", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode()


def dots(points: np.ndarray, colours: np.ndarray, radius: float) -> str:
    """Points in the unit square, in a random order, so that no group covers another."""
    reach = int(radius * SIDE)
    offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    down, across = offsets[:, np.hypot(*offsets) <= radius * SIDE]
    order = np.random.default_rng(0).permutation(len(points))
    x, y = (points[order] * SIDE).astype(int).T
    pixels = np.zeros((SIDE, SIDE, 4), np.uint8)
    opaque = np.insert(colours[order], 3, 255, axis=1)
    pixels[y[:, None] + down, x[:, None] + across] = opaque[:, None]
    return png(pixels)
