"""`drstable-xp diagnose`."""

from contextlib import ExitStack
from typing import Annotated

import numpy as np
from typer import Argument, Option

import drstable_xp as dx
from drstable_xp.cli.command import say
from drstable_xp.cli.findings import as_json_entry, print_findings
from drstable_xp.cli.flags.reading import Reading, row_names
from drstable_xp.cli.flags.running import Running
from drstable_xp.cli.flags.scoring import (
    AsJson,
    DataMetric,
    EmbeddingMetric,
    Ties,
    implied_embedding_metric,
    implied_metric,
)
from drstable_xp.cli.flags.standardizing import Standardize, standardized
from drstable_xp.cli.printing import print_json
from drstable_xp.runtime.arrays import to_host

_COLUMNS = ("trustworthiness", "continuity", "misplaced")


def diagnose(
    original: Annotated[str, Argument(metavar="ORIGINAL", help="The data, one sample a row.")],
    embedding: Annotated[
        str, Argument(metavar="EMBEDDING", help="Coordinates of the same samples.")
    ],
    *,
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="FILE", help="Write each point's scores and flag."),
    ] = None,
    k: Annotated[
        int | None,
        Option("-k", "--k", metavar="K", help="Neighbours. Default: 15, or N/4 if less."),
    ] = None,
    metric: DataMetric = None,
    embedding_metric: EmbeddingMetric = None,
    ties: Ties = None,
    standardize: Standardize = False,
    as_json: AsJson = False,
    running: Running,
    reading: Reading,
) -> None:
    """Say where a map misleads.

    It names folds and seams, and groups that are merged, separated or torn. It counts the
    misplaced points, and says whether the groups' distances, sizes and densities can be read off
    the map. Without labels the groups are the map's islands. Files are read as by score.

    \b
    Examples:
      drstable-xp diagnose data.csv umap.csv --label-column cell_type
      drstable-xp diagnose cells.h5ad:X_pca cells.h5ad:X_umap -o points.csv --json
    """
    from drstable_xp.io import writing_array

    files = [original, embedding]
    sources = [*files, *reading.inputs()]
    with ExitStack() as opened:
        save = opened.enter_context(writing_array(output, inputs=sources)) if output else None
        data, embedded = reading.read(
            files, distances=embedding_metric == "precomputed", metric=metric
        )
        names = row_names([data, embedded])
        found = dx.diagnose(
            running.placed(standardized(data, metric) if standardize else data.values),
            running.placed(embedded.values),
            labels=names["labels"],
            k=k,
            ties=ties or "fair",
            metric=metric or implied_metric(data),
            p=data.p,
            embedding_metric=embedding_metric or implied_embedding_metric(embedded),
            execution=running.execution(),
        )
        if save:
            groups = [str(found.labels[g]) for g in to_host(found.group)]
            points = found.point_frame().astype({"misplaced": int})
            values = np.column_stack([points[name].astype(object) for name in _COLUMNS])
            save(values, ids=names["ids"], labels=groups, columns=_COLUMNS)
    if output:
        say(f"wrote {output}")
    if as_json:
        print_json({**as_json_entry(found, names["ids"]), "output": output})
    else:
        print_findings(found)
