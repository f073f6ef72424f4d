"""`--plot`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

_FORMS = (".png", ".svg", ".pdf")

Plot = Annotated[
    str | None, Option(metavar="FILE", help="Draw the result in a .png, .svg or .pdf.")
]


@contextmanager
def plotting(
    file: str, inputs: Sequence[str], height: float = 4.8
) -> Iterator[Callable[..., None]]:
    """Check the destination, then give a function that takes a plot's name and its arguments."""
    if Path(file).suffix.lower() not in _FORMS:
        raise ValueError(f"{file}: a plot's name ends in {', '.join(_FORMS)}")
    from drstable_xp import plot
    from drstable_xp.io import writing

    def draw(name: str, result: Any, **settings: Any) -> None:
        from matplotlib.figure import Figure

        figure = Figure((6.4, height), layout="constrained")
        getattr(plot, name)(result, ax=figure.subplots(), **settings)
        figure.savefig(draft, dpi=150)

    with writing(file, inputs=inputs) as draft:
        yield draw
