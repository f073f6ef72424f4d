"""What the plots share: colours, axes, and names that stay text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import ListedColormap

from drstable_xp.core import palette
from drstable_xp.quality.measures import MEASURES

DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
MARKERS = "os^Dv"
GREY = "#666666"
SHADES = ListedColormap(colormaps["viridis"](np.linspace(0, 0.92, 256)))
LONGEST_NAME = 40


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def line(number: int) -> dict[str, Any]:
    """A look that tells one line from the others without its colour too."""
    colour = palette.LINES[number % len(palette.LINES)]
    return {"color": colour, "linestyle": DASHES[number % len(DASHES)]}


def expect(result: Any, kind: Any, source: str) -> None:
    if not isinstance(result, kind):
        raise TypeError(f"this plot takes a result of {source}, not {type(result).__name__}")


def named(results: Any, kind: Any, source: str) -> list[tuple[str, Any]]:
    """Names and results, from a mapping or from one result, whose name is empty."""
    pairs = list(results.items()) if isinstance(results, Mapping) else [("", results)]
    if not pairs:
        raise ValueError("there are no results to plot")
    for _, result in pairs:
        expect(result, kind, source)
    return [(printable(str(name)), result) for name, result in pairs]


def printable(name: str, longest: int = LONGEST_NAME) -> str:
    name = "".join(c if c.isprintable() else " " for c in name)
    half = longest // 2
    return name if len(name) <= longest else f"{name[: half - 1]}…{name[-half:]}"


def title(result: Any, measure: str) -> str:
    """What to call a measure, which the result must have."""
    known = result._measures()
    if measure not in known:
        raise ValueError(f"measure must be one of {', '.join(known)}, not {measure!r}")
    return MEASURES[measure].title


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], **settings: Any) -> None:
    """Labels are set afterwards, since Matplotlib hides `_name` and typesets `$name$`."""
    if entries := [(handle, label) for handle, label in entries if label]:
        handles, labels = zip(*entries, strict=True)
        settings = {"fontsize": "small", "edgecolor": "none"} | settings
        box = ax.legend(handles, ["-"] * len(labels), **settings)
        for text, label in zip(box.get_texts(), labels, strict=True):
            text.set(text=label, parse_math=False, usetex=False)


def count_ticks(axis: Axis, low: float, high: float) -> None:
    """Plain whole numbers on a logarithmic axis."""
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high <= 300 * low else (1,)))
    axis.set_major_formatter(ticker.FuncFormatter(short_number))
    axis.set_minor_formatter(ticker.NullFormatter())


def short_number(value: float, _: object = None) -> str:
    for size, suffix in (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
