"""The plots of a ranking."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from drstable_xp.core import palette, validation
from drstable_xp.plot import style
from drstable_xp.workflows.ranking.result import Ranking
from drstable_xp.workflows.ranking.sensitivity import CHANGES, Sensitivity

MOST_NAMED = 60
LINE_INCHES = 0.17
BAR_STEP = 0.24  # between the bars of one item, in lines


def ranking(result: Ranking, *, top: int | None = 30, ax: Axes | None = None) -> Axes:
    """Each item's rank and its interval, the best at the top.

    Parameters
    ----------
    result : Ranking
        From `rank_items`.
    top : int or None, default 30
        How many items to draw; None for all. Up to 60 are named.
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
    >>> table = np.arange(20)[:, None] + np.random.default_rng(0).normal(0, 4, size=(20, 9))
    >>> plot.ranking(dx.rank_items(table)).get_xlabel()
    'Rank, with its 95% interval'
    """
    style.expect(result, Ranking, "rank_items")
    ax = _draw(result, top, ax, {} if result.interval is None else {"": ""})
    level = "" if result.interval is None else f", with its {100 * result.confidence:g}% interval"
    ax.set_xlabel(f"Rank{level}")
    share = f"One line holds {result.explained_ratio:.0%} of the variance"
    ax.set_title(f"{ax.get_title()} {share}".strip(), size="medium")
    return ax


def sensitivity(
    result: Ranking | Sensitivity, *, top: int | None = 30, ax: Axes | None = None
) -> Axes:
    """How far each rank moves with the indicators, the weights and the scaling.

    Parameters
    ----------
    result : Ranking or Sensitivity
        From `rank_items`, or its `.sensitivity`.
    top : int or None, default 30
        How many items to draw; None for all. Up to 60 are named.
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
    >>> table = np.arange(20)[:, None] + np.random.default_rng(0).normal(0, 4, size=(20, 9))
    >>> plot.sensitivity(dx.rank_items(table)).get_xlabel()
    'Rank, with its range under other choices'
    """
    style.expect(result, Ranking | Sensitivity, "rank_items")
    moves = result.sensitivity if isinstance(result, Ranking) else result
    ranges = {f"{x}_": words for x, words in CHANGES.items() if getattr(moves, x) is not None}
    ax = _draw(moves, top, ax, ranges)
    ax.set_xlabel("Rank, with its range under other choices")
    return ax


def _draw(result: Any, top: int | None, ax: Axes | None, ranges: dict[str, str]) -> Axes:
    """`ranges` has the label of each pair of columns, by what precedes their `low` and `high`."""
    items = result._printed()
    shown = items if top is None else items.head(validation.whole_number(top, "top", 1))
    is_new = ax is None
    ax = style.axes(ax)
    y = np.arange(len(shown)) + 1
    is_named = len(shown) <= MOST_NAMED
    entries = []
    for at, (prefix, label) in enumerate(ranges.items()):
        ends = shown[f"{prefix}low"], shown[f"{prefix}high"]
        colour = palette.LINES[at]
        bars: Any
        if is_named:
            heights = y + BAR_STEP * (at - (len(ranges) - 1) / 2)
            bars = ax.hlines(heights, *ends, colour, linewidth=2.5, alpha=0.6)
        else:
            bars = ax.fill_betweenx(y, *ends, step="mid", fc=(colour, 0.4), rasterized=True)
        entries.append((bars, label))
    style.legend(ax, entries, loc="upper right")
    if is_named:
        ax.plot(shown["rank"], y, "o", color="black", markersize=3.5)
        names = [style.printable(str(name)) for name in shown.index]
        ax.set_yticks(y, names, fontsize="small", parse_math=False, usetex=False)
        if is_new and isinstance(ax.figure, Figure):
            ax.figure.set_figheight(max(1.2 + LINE_INCHES * len(shown), 2.5))
    else:
        ax.plot(shown["rank"], y, color="black")
        ax.set_ylabel("Items, in order")
    ax.set_ylim(y[-1] + 0.7, 0.3)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(axis="x", alpha=0.25)
    if len(shown) < len(items):
        ax.set_title(f"The first {len(shown):,} of {len(items):,}.", size="medium")
    return ax
