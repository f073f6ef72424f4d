"""The recall against the number of candidates."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from drstable_xp.core.typing import Name
from drstable_xp.plot import style
from drstable_xp.quality.agreement.results import TARGETS, Agreement
from drstable_xp.runtime.arrays import to_host

POINTS = 80


def agreement(
    results: Agreement | Mapping[Name, Agreement],
    *,
    target: float = TARGETS[0],
    ax: Axes | None = None,
) -> Axes:
    """The recall for each number of candidates fetched and rescored, with any 95% intervals.

    It runs from k candidates to those at which every space finds 99%, or the target if higher.

    Parameters
    ----------
    results : Agreement, or a mapping of names to them
        From `agreement`.
    target : float, default 0.95
        The recall to mark with a line.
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
    >>> X = np.random.default_rng(0).normal(size=(300, 16))
    >>> plot.agreement(dx.agreement(X, {"half": X[:, :8], "rounded": X.round()})).get_ylabel()
    'Recall of the 10 nearest'
    """
    pairs = style.named(results, Agreement, "agreement")
    sizes = sorted({found.k for _, found in pairs})
    needed = max(found.candidates_for(max(target, TARGETS[-1])) for _, found in pairs)
    most = max(needed, 2 * sizes[-1])
    ax = style.axes(ax)
    entries = []
    for number, (name, found) in enumerate(pairs):
        fetched = np.unique(np.rint(np.geomspace(found.k, most, POINTS))).astype(int)
        look = style.line(number)
        (drawn,) = ax.plot(fetched, to_host(found.recall_at(fetched)), **look)
        entries.append((drawn, name))
        if found.interval:
            low, high = to_host(found.interval.recall_at(fetched))
            ax.fill_between(fetched, low, high, color=look["color"], alpha=0.2, linewidth=0)
    marked = ax.axhline(target, color=style.GREY, linestyle=":")
    ax.set(xscale="log", xlabel="Candidates fetched and rescored")
    ax.set_ylabel(f"Recall of the {' or '.join(map(str, sizes))} nearest")
    ax.set_ylim(top=1 + 0.02 * (1 - ax.get_ylim()[0]))
    style.count_ticks(ax.xaxis, sizes[0], most)
    ax.grid(alpha=0.25)
    style.legend(ax, [*entries, (marked, f"{100 * target:g}%")], loc="lower right")
    return ax
