"""The colours of the plots and of the report."""

import numpy as np

# Okabe and Ito's palette, without the yellow that is faint on white.
LINES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# The lightness and chroma of a dot that shows on white and on black, and is not taken for grey.
_LIGHTNESS = (0.5, 0.84)
_CHROMA = (0.06, 0.21)
# Ottosson's Oklab: from linear RGB to the cones' responses, and from their cube roots to Lab.
_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
_LAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])


def groups(count: int) -> np.ndarray:
    """RGB bytes of shape (count, 3): six of `LINES`, then each as unlike the earlier as can be."""
    levels = np.linspace(0, 255, 24).round()
    offered = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(-1, 3)
    lightness, *hue = _oklab(offered).T
    chroma = np.hypot(*hue)
    shows = (lightness == lightness.clip(*_LIGHTNESS)) & (chroma == chroma.clip(*_CHROMA))
    first = [list(bytes.fromhex(x[1:])) for x in LINES[:6]]
    offered = np.vstack([first, offered[shows]])
    places = _oklab(offered)
    gaps = np.full(len(offered), np.inf)
    chosen = []
    for number in range(count):
        chosen.append(number if number < len(first) else int(gaps.argmax()))
        gaps = np.minimum(gaps, ((places - places[chosen[-1]]) ** 2).sum(axis=1))
    return offered[chosen].astype(np.uint8)


def _oklab(rgb: np.ndarray) -> np.ndarray:
    """Where distance is about the difference that is seen."""
    return np.cbrt((rgb / 255) ** 2.2 @ _CONES.T) @ _LAB.T
