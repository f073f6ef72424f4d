"""Slips with quantised vectors that would be measured without complaint, and wrongly."""

from __future__ import annotations

import math

import numpy as np

from drstable_xp.core import validation
from drstable_xp.errors import Argument, Message, Part, Phrase, Setting
from drstable_xp.execution.transfer import downloaded
from drstable_xp.runtime.arrays import dense_rows, to_host
from drstable_xp.runtime.interchange import moved
from drstable_xp.spaces.base import Space, all_distances
from drstable_xp.spaces.kinds.features import Features
from drstable_xp.spaces.metrics import RESCALED
from drstable_xp.spaces.subset import subset

PROBED_ROWS = 64
CLEARLY_BETTER = 0.1  # in correlation, beyond three standard errors
FAR_IN_SCALE = 10


def check_bits(original: Space, other: Space, name: str, key: object, is_default: bool) -> None:
    """Whether bytes are numbers or packed bits shows in which reading follows the original.

    `key` is the other's among several, or None. `is_default` says that no metric was given for it.
    """
    if not isinstance(other, Features) or other.is_sparse:
        return
    values = _some_rows(other)
    is_packed = other.metric.name == "packed_hamming"
    if (values % 1).any() or original.metric.name == other.metric.name == "packed_hamming":
        return
    if is_default and values.min() == 0 and values.max() == 1:
        if original.metric.name not in ("hamming", "jaccard") and _has_fractions(original):
            raise _seems_bits(name, key, "hamming", other)
    elif is_default and abs(values).max() > 2**60:
        raise _seems_bits(name, key, "packed_hamming", other)
    elif (is_default or is_packed) and values.min() >= -128 and values.max() <= 255:
        gain = _gain_as_bits(original, values)
        margin = CLEARLY_BETTER + 3 / math.sqrt(math.comb(len(values), 2))
        if is_default and gain > margin:
            raise _seems_bits(name, key, "packed_hamming", other)
        if is_packed and gain < -margin:
            doubt = " is taken for packed bits, but follows the original better as numbers"
            validation.warn(Message(Argument(name), doubt))


def check_queries(original: Space, other: Space, name: str) -> None:
    """They must have been quantised as the samples were, unless the metric forgives it."""
    if any(not isinstance(x, Features) or x.is_sparse for x in (original, other)):
        return
    advice = "quantise them as the samples were"
    if other.metric.name == "hamming" and _has_fractions(other.viewer) > _has_fractions(other):
        raise ValueError(f"the queries of {name} have fractions, so none equals a bit; {advice}")
    if other.metric.name in RESCALED:
        sizes = [abs(_some_rows(x)).max() for x in (other.viewer, other, original.viewer, original)]
        ratio = (sizes[0] / sizes[1]) / (sizes[2] / sizes[3]) if all(sizes) else 1
        if not 1 / FAR_IN_SCALE < ratio < FAR_IN_SCALE:
            raise ValueError(
                f"the queries of {name} are on {ratio:.2g} times the scale of its samples, which "
                f"{other.metric.name} distance does not forgive; {advice}"
            )


def _probed(space: Space) -> np.ndarray:
    return np.unique(np.linspace(0, space.n - 1, PROBED_ROWS).astype(np.int64))


def _some_rows(space: Space) -> np.ndarray:
    return to_host(dense_rows(space.data, space.device.asarray(_probed(space))))


def _has_fractions(space: Space) -> bool:
    return isinstance(space, Features) and bool((_some_rows(space) % 1).any())


def _gain_as_bits(original: Space, values: np.ndarray) -> float:
    """How much better the bits' distances correlate with the original's than the numbers' do."""
    from scipy.spatial.distance import pdist

    count = len(values)
    some = subset(original, original.device.asarray(_probed(original)))
    if isinstance(some, Features):  # a GPU would take a launch for each feature
        some = moved(some, downloaded)
    true = to_host(all_distances(some, count, 0))[np.triu_indices(count, 1)]
    bits = np.unpackbits((values % 256).astype(np.uint8), axis=1)
    with np.errstate(all="ignore"):
        readings = [pdist(bits, "hamming"), pdist(values), pdist(values, "cosine")]
        as_bits, *as_numbers = np.nan_to_num(np.corrcoef([true, *readings])[0, 1:])
    return as_bits - max(as_numbers)


def _seems_bits(name: str, key: object, meant: str, other: Space) -> ValueError:
    def setting(metric: str) -> Part:
        if key is None:
            return Setting("embedding_metric", metric)
        in_shell = Setting("embedding_metric", f"{key}={metric}")
        return Phrase(f"embedding_metric={{{key!r}: {metric!r}}}", in_shell)

    choices = setting(meant), ", or else ", setting(other.metric.label)
    return ValueError(Message(Argument(name), " seems to hold bits; pass ", *choices))
