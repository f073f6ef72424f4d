"""Scores over the neighbourhood size."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from drstable_xp.core.typing import Name
from drstable_xp.plot import style
from drstable_xp.quality.coranking.curves import Coranking
from drstable_xp.quality.neighbourhood.scores import Evaluation
from drstable_xp.runtime.arrays import to_host

Scored = Evaluation | Coranking
MOST_POINTS = 400
MOST_MARKERS = 12


def scores(
    results: Scored | Mapping[Name, Scored],
    *,
    measure: str = "trustworthiness",
    ax: Axes | None = None,
) -> Axes:
    """One measure over k, with its chance level and, for sampled results, 95% intervals.

    The T and C of `coranking` stop at N/2, since their fall beyond it would flatten the rest.

    Parameters
    ----------
    results : Evaluation, Coranking, or a mapping of names to them
        From `evaluate`, `coranking` or `compare`.
    measure : str, default "trustworthiness"
        The name of one of the result's measures.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> from drstable_xp import plot
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> plot.scores(dx.evaluate(X, X[:, :2], k=[5, 10, 20]), measure="continuity").get_ylabel()
    'Continuity'
    """
    return _draw(style.named(results, Scored, "evaluate, coranking or compare"), measure, ax)


def r_nx(results: Coranking | Mapping[Name, Coranking], *, ax: Axes | None = None) -> Axes:
    """R_NX over every k. The legend gives the area under each curve.

    Parameters
    ----------
    results : Coranking, or a mapping of names to them
        From `coranking`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> from drstable_xp import plot
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> ax = plot.r_nx({"wide": dx.coranking(X, X[:, :2])})
    >>> ax.get_legend().get_texts()[0].get_text()
    'wide, AUC 0.685'
    """
    pairs = style.named(results, Coranking, "coranking")
    ax = _draw(
        [((f"{name}, " if name else "") + f"AUC {x.auc:z.3f}", x) for name, x in pairs], "r_nx", ax
    )
    ax.set_ylim(top=1.02)
    return ax


def _draw(pairs: list[tuple[str, Any]], measure: str, ax: Axes | None) -> Axes:
    titles = [style.title(result, measure) for _, result in pairs]
    ax = style.axes(ax)
    entries = []
    chances = {}
    sizes = set()
    for number, (name, result) in enumerate(pairs):
        k = to_host(result.k)
        if isinstance(result, Coranking) and measure in ("trustworthiness", "continuity"):
            k = k[: (result.n_samples - 1) // 2]
        shown = _thinned(k)
        look = style.line(number)
        k, few = k[shown], shown.size <= MOST_MARKERS
        marker = style.MARKERS[number % len(style.MARKERS)] if few else ""
        (drawn,) = ax.plot(k, to_host(getattr(result, measure))[shown], marker=marker, **look)
        if isinstance(result, Evaluation) and result.mixing is not None:
            name = f"{name} within batches, mixing {float(result.mixing[0]):.2f}".lstrip()
        entries.append((drawn, name))
        if result.interval:
            low, high = to_host(getattr(result.interval, measure))[:, shown]
            if few:
                ax.vlines(k, low, high, color=look["color"])
            else:
                ax.fill_between(k, low, high, color=look["color"], alpha=0.2, linewidth=0)
        if (chance := _chance(result, measure)) is not None:
            chances[k.tobytes(), chance[shown].tobytes()] = k, chance[shown]
        sizes.update(k.tolist())
    dotted = [
        ax.plot(k, chance, color=style.GREY, linestyle=":", marker="_" if k.size == 1 else "")[0]
        for k, chance in chances.values()
    ]
    ax.set(xscale="log", xlabel="Neighbourhood size k", ylabel=titles[0])
    style.count_ticks(ax.xaxis, min(sizes), max(sizes))
    if len(sizes) <= MOST_MARKERS // 2 or max(sizes) < 3 * min(sizes):
        ax.set_xticks(sorted(sizes)[:: 1 + (len(sizes) - 1) // 6])
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.grid(alpha=0.25)
    style.legend(ax, entries + [(drawn, "chance") for drawn in dotted[:1]])
    return ax


def _thinned(k: np.ndarray) -> np.ndarray:
    """Positions in order of k, evenly spread on a logarithmic axis if there are many."""
    order = np.argsort(k, stable=True)
    if k.size <= MOST_POINTS:
        return order
    wanted = np.rint(np.geomspace(k.min(), k.max(), MOST_POINTS))
    return order[np.unique(np.searchsorted(k[order], wanted))]


def _chance(result: Scored, measure: str) -> np.ndarray | None:
    if measure == "trustworthiness":
        return to_host(result.chance)
    if measure in ("continuity", "q_nx"):
        return to_host(getattr(result, f"chance_{measure}"))
    return np.zeros(result.k.shape) if measure in ("r_nx", "lcmc", "b_nx") else None
