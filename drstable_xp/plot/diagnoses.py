"""A diagnosis: the map by group with its findings, and the group × group table."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.lines import Line2D

from drstable_xp.core import palette, validation
from drstable_xp.core.typing import ArrayLike
from drstable_xp.diagnosis import marks
from drstable_xp.diagnosis.results import Diagnosis
from drstable_xp.plot import style
from drstable_xp.plot.points import coordinates, dot_size
from drstable_xp.runtime.arrays import to_host
from drstable_xp.runtime.interchange import on_input_device

MOST_ROWS, MOST_WITH_FIGURES = 40, 15
LEGEND_ROWS, LEGEND_COLUMNS, LONGEST_IN_LEGEND = 30, 2, 70
TAG_POINTS = 7.5  # the size of a tag's text, if the axes have room
FINDING_COLOUR = "#b0380b"
LEADER = {"arrowstyle": "-", "alpha": 0.45, "linewidth": 0.6, "shrinkA": 0, "shrinkB": 0}
_TABLES = {
    "change": "Share of neighbours: map less data",
    "picture": "Share of neighbours in the map",
    "data": "Share of neighbours in the data",
}


@on_input_device
def groups(
    result: Diagnosis,
    embedding: ArrayLike,
    *,
    top: int | None = marks.FIRST_FINDINGS,
    ax: Axes | None = None,
) -> Axes:
    """The first two components, coloured by label, with the findings marked.

    A marks the first finding, B the second, and so on. Lines cross a seam or a tear, hatching
    covers a fold, and a ring marks each misplaced point. Long names are numbered, and given in a
    legend beside the axes.

    Parameters
    ----------
    result : Diagnosis
        From `diagnose`.
    embedding : array-like of shape (N, components)
        The coordinates that it judged. A data frame is matched by index.
    top : int or None, default 6
        How many of the first findings to mark; None marks all that there is room for.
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
    >>> found = dx.diagnose(X, X[:, :2], labels=np.where(X[:, 0] > 0, "high", "low"))
    >>> [text.get_text() for text in plot.groups(found, X[:, :2]).texts]
    ['low', 'high']
    """
    style.expect(result, Diagnosis, "diagnose")
    codes = to_host(result.group)
    points, width = coordinates(embedding, codes.size, result)
    top = len(result.findings) if top is None else validation.whole_number(top, "top", 0)
    is_own_figure = ax is None
    ax = style.axes(ax)
    points = marks.planar(points)
    size = dot_size(codes.size)
    mixed = np.random.default_rng(0).permutation(codes.size)  # so that no group covers another
    colours = palette.groups(len(result.labels)) / 255
    x, y = points[mixed].T
    ax.scatter(x, y, size, colours[codes[mixed]], linewidths=0, rasterized=True)
    x, y = points[marks.ringed(result, np.arange(codes.size))].T
    ax.scatter(x, y, size + 12, facecolors="none", edgecolors="black", linewidths=0.7)
    for finding in result.findings[:top]:
        if len(lines := marks.strokes(finding, points)):
            colour = "black" if finding.kind == "folded" else FINDING_COLOUR
            ax.add_collection(
                LineCollection(list(lines), colors=colour, linewidths=0.6, alpha=0.75)
            )
    more = f" of {width}" if width > 2 else ""
    ax.set(xlabel=f"Component 1{more}", ylabel=(f"Component 2{more}" if width > 1 else ""))
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    names, letters = marks.tags(result, points)
    if {tag.text for tag in names} != set(map(str, result.labels)):
        _legend(ax, result, colours, is_own_figure)
    size = min(TAG_POINTS, marks.EM * _side_in_points(ax, points))
    for tag in names:
        box = {"boxstyle": "round,pad=0.25", "fc": (1, 1, 1, 0.85), "ec": colours[tag.number]}
        _tag(ax, tag, size, "black", box)
    for tag in letters:
        if tag.number < top:
            box = {
                "boxstyle": "round,pad=0.3,rounding_size=0.7",
                "fc": FINDING_COLOUR,
                "ec": FINDING_COLOUR,
            }
            _tag(ax, tag, size, "white", box)
    return ax


def _side_in_points(ax: Axes, points: np.ndarray) -> float:
    """The length on the page of the map's longer side, once the figure is laid out."""
    figure: Any = ax.figure.figure  # the whole, of a subfigure too
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        ax.autoscale_view()  # each trial of a layout widens the limits
    room = ax.bbox.size * 72 / figure.dpi
    return float((room / marks.extent(marks.framed(points))).min())


def _tag(ax: Axes, tag: marks.Tag, size: float, ink: str, box: dict[str, Any]) -> None:
    text = ax.annotate(
        style.printable(tag.text),
        tuple(tag.point),
        tuple(tag.shift),
        textcoords="offset fontsize",
        bbox=box | {"linewidth": 0.7},
        arrowprops=LEADER if tag.is_far else None,
    )
    text.set(color=ink, fontsize=size, fontweight="bold", ha="center", va="center")
    text.set(parse_math=False, usetex=False, in_layout=False)


def _legend(ax: Axes, result: Diagnosis, colours: np.ndarray, is_own_figure: bool) -> None:
    """Beside the axes, with each group's key. A figure of our own grows to hold it."""
    count = len(result.labels)
    if count < 2:
        return
    keys = marks.keys(result.labels)
    shown = _largest(result, LEGEND_ROWS * LEGEND_COLUMNS)
    entries = []
    for g in shown:
        name = style.printable(str(result.labels[g]), LONGEST_IN_LEGEND)
        dot = Line2D([], [], color=colours[g], marker="o", markersize=5, linestyle="")
        entries.append((dot, name if marks.is_in(keys[g], name) else f"{keys[g]}: {name}"))
    style.legend(
        ax,
        entries,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=-(-shown.size // LEGEND_ROWS),
        fontsize=7,
        labelspacing=0.4,
        handletextpad=0.2,
        title=f"The {shown.size} largest of {count:,}" if shown.size < count else None,
    )
    if is_own_figure and (legend := ax.get_legend()):
        figure: Any = ax.figure
        figure.set_figwidth(figure.get_figheight() + legend.get_window_extent().width / figure.dpi)


def _largest(result: Diagnosis, most: int) -> np.ndarray:
    """Those groups, in the labels' order."""
    return np.sort(np.argsort(-np.bincount(to_host(result.group)), stable=True)[:most])


def group_table(result: Diagnosis, *, show: str = "change", ax: Axes | None = None) -> Axes:
    """For each group, the share of its neighbours that belong to each group.

    Of more than 40 groups, the largest are drawn.

    Parameters
    ----------
    result : Diagnosis
        From `diagnose`.
    show : {"change", "picture", "data"}, default "change"
        The shares in the map less those in the data, or either alone. Off the diagonal, red
        is a merge and blue a separation.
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
    >>> plot.group_table(dx.diagnose(X, X[:, :2], labels=X[:, 0] > 0)).get_ylabel()
    'Group'
    """
    style.expect(result, Diagnosis, "diagnose")
    title = _TABLES[validation.one_of(show, "show", _TABLES)]
    embedding, data = to_host(result.neighbours_in_picture), to_host(result.neighbours_in_data)
    kept = _largest(result, MOST_ROWS)
    table = {"change": embedding - data, "picture": embedding, "data": data}[show][
        np.ix_(kept, kept)
    ]
    ax = style.axes(ax)
    reach = max(np.abs(table).max(), 0.25)
    if show == "change":
        image = ax.imshow(table, "RdBu_r", vmin=-reach, vmax=reach)
    else:
        image = ax.imshow(table, "Blues", PowerNorm(0.5, 0, 1))
    names = [style.printable(str(result.labels[g])) for g in kept]
    text: dict[str, Any] = {
        "fontsize": "small" if kept.size <= MOST_WITH_FIGURES else 5,
        "parse_math": False,
    }
    ax.set_xticks(range(kept.size), names, rotation=90 * (max(map(len, names)) > 2), **text)
    ax.set_yticks(range(kept.size), names, **text)
    ax.set(xlabel="Its neighbours", ylabel="Group")
    for g, h in np.argwhere((np.abs(table) >= 0.05) & (kept.size <= MOST_WITH_FIGURES)):
        ink = "white" if sum(image.to_rgba(table[g, h])[:3]) < 1.5 else "black"
        ax.text(h, g, f"{table[g, h]:.0%}", ha="center", va="center", fontsize=6, color=ink)
    ax.figure.colorbar(image, ax=ax, label=title)
    return ax
