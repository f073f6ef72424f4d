"""Write the report, for Python and for the commands."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from drstable_xp.core import validation
from drstable_xp.core.typing import ArrayLike, Name, Seed
from drstable_xp.embeddings.softrank.softrank import as_seed
from drstable_xp.execution.settings import Execution, as_execution
from drstable_xp.quality.pairing import named_embeddings
from drstable_xp.report.study import Examination, Study, examine
from drstable_xp.runtime.arrays import require
from drstable_xp.runtime.interchange import on_input_device, taken_in
from drstable_xp.spaces.metrics import MetricLike


@on_input_device
def write_report(
    original: ArrayLike,
    embeddings: Mapping[Name, ArrayLike],
    path: str | os.PathLike[str],
    *,
    labels: ArrayLike | None = None,
    name: str = "the data",
    k: int | Iterable[int] | None = None,
    metric: MetricLike = "euclidean",
    embedding_metric: MetricLike | Mapping[Name, MetricLike | None] | None = None,
    p: float = 2.0,
    convention: str = "standard",
    sample: int | None = None,
    rng: Seed | None = None,
    ties: str | None = None,
    execution: Execution | None = None,
) -> Path:
    """Write the page that the command `report` writes: findings, interactive maps and scores.

    It is one HTML file, which opens with no network. It needs the plot extra.

    Parameters
    ----------
    original : array-like of shape (N, features)
        The data, or its distances with metric="precomputed". A frame's index names the points.
    embeddings : mapping of names to array-like of shape (N, components)
        Coordinates of the same samples. Data frames are matched by index.
    path : str or path
        The .html file. It is replaced only when the page is complete.
    labels : array-like of shape (N,), optional
        A group for each sample. By default the groups are each map's islands.
    name : str, default "the data"
        What the page calls the data.
    k : int or sequence of int, optional
        The sizes at which the embeddings are ranked; by default 10 and 100, or less for few rows.
    metric : str or callable, default "euclidean"
        The distance in the data.
    embedding_metric : str, callable or mapping, optional
        The same for the embeddings, with the default of `evaluate`. A mapping gives some of the
        names their own metrics.
    p : float, default 2.0
        The order of the "minkowski" metric.
    convention : {"standard", "drstable"}, default "standard"
        scikit-learn's values, or the R package's, which need k < N/2.
    sample : int, optional
        Estimate the scores from this many random rows, with 95% intervals. The findings are of
        every row all the same.
    rng : int or numpy.random.Generator, optional
        Draws any sampled rows. None is seed 0.
    ties : {"fair", "first"}, optional
        How equal distances are ordered: so that no row order is favoured, or by the lower row
        index, as in R and ZADU. By default "fair", but "first" in drStable's convention.
    execution : Execution, optional
        Memory, threads, accelerator and cluster.

    Returns
    -------
    pathlib.Path
        The file that was written.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import drstable_xp as dx
    >>> X = np.random.default_rng(0).normal(size=(100, 4)) * [8, 4, 2, 1]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dx.write_report(X, {"wide": X[:, :2]}, f"{folder}/report.html").name
    'report.html'
    """
    names = [str(key) for key in named_embeddings(embeddings)]
    metrics = dict.fromkeys(names) | (
        {str(key): x for key, x in embedding_metric.items()}
        if isinstance(embedding_metric, Mapping)
        else dict.fromkeys(names, embedding_metric)
    )
    if len(set(names)) < len(names):
        raise ValueError("two of the embeddings' names are the same as text")
    study = Study(
        name=name,
        original=taken_in(original, "original"),
        embeddings=dict(zip(names, embeddings.values(), strict=True)),
        metric=metric,
        embedding_metrics=metrics,
        p=p,
        k=k,
        convention=convention,
        ties=ties,
        labels=labels,
        sample=sample,
        seed=as_seed(rng),
    )
    with reporting(path, [], as_execution(execution), str) as write:
        write(study)
    return Path(path)


@contextmanager
def reporting(
    output: str | os.PathLike[str],
    files: Sequence[str],
    execution: Execution,
    worded: Callable[[Any], str],
) -> Iterator[Callable[[Study], Examination]]:
    """Check the destination, then give a function that reports on a study.

    The page lists this package's warnings from inside the block, as `worded` puts them, and each
    is given once as usual.
    """
    for module in "jinja2", "PIL":
        require(module, extra="plot")
    from drstable_xp.io import writing
    from drstable_xp.report.page import render

    if not os.fspath(output).lower().endswith((".html", ".htm")):
        raise ValueError(f"{output}: a report's name ends in .html")
    raised: list[str] = []

    def note(message: str) -> bool:
        if is_new := (text := worded(message)) not in raised:
            raised.append(text)
        return is_new

    def write(study: Study) -> Examination:
        found = examine(study, execution)
        draft.write_text(render(found, raised), encoding="utf-8", errors="replace")
        return found

    with writing(output, inputs=files) as draft, validation.screening(note):
        yield write
