"""`drstable-xp report`."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

from drstable_xp.cli.command import say
from drstable_xp.cli.comparison_tables import print_comparison
from drstable_xp.cli.flags.embedding import Seed
from drstable_xp.cli.flags.reading import Reading, row_names
from drstable_xp.cli.flags.running import Running
from drstable_xp.cli.flags.scoring import AsJson, Sample, Scoring, implied_metric
from drstable_xp.cli.flags.standardizing import Standardize, standardized
from drstable_xp.cli.messages import in_shell_terms
from drstable_xp.quality.comparison import Comparison


@dataclass(frozen=True)
class SmallAndLarge(Scoring):
    """`Scoring`, with sizes that by default suit the number of rows."""

    k: Annotated[
        str,
        Option("-k", "--k", metavar="K,K", help="Neighbourhood sizes; auto is 10,100 or less."),
    ] = "auto"

    def sizes(self) -> list[int]:
        return [] if self.k == "auto" else super().sizes()


def report(
    original: Annotated[str, Argument(metavar="ORIGINAL", help="The data, one sample a row.")],
    embeddings: Annotated[
        list[str], Argument(metavar="EMBEDDING", help="Coordinates of the same samples.")
    ],
    *,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="The .html to write.")],
    scoring: SmallAndLarge,
    standardize: Standardize = False,
    sample: Sample = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    running: Running,
    reading: Reading,
) -> None:
    """Write one HTML page that compares embeddings.

    It holds the ranking at small and large k, plots, the worst groups and points, warnings and
    the methods, and opens with no network. It needs the plot extra. Files are read as by score.

    \b
    Examples:
      drstable-xp report data.csv umap.csv tsne.npy -o report.html --label-column species
      drstable-xp report cells.h5ad:X_pca cells.h5ad:X_umap -o report.html --sample 2000
    """
    files = [original, *embeddings]
    with reporting(output, files, running) as write:
        data, *tables = reading.read(files, distances=scoring.embedding_metric == "precomputed")
        sources = [table.description for table in (data, *tables)]
        sources += [f"Each column of {data.name} was scaled to variance 1"] * standardize
        comparison = write(
            name=data.name,
            original=running.place(
                standardized(data, scoring.metric) if standardize else data.values
            ),
            embeddings={table.name: running.place(table.values) for table in tables},
            metric=scoring.metric or implied_metric(data),
            embedding_metrics={
                table.name: scoring.embedding_metric or implied_metric(table) for table in tables
            },
            k=scoring.sizes(),
            convention=scoring.convention.value,
            sample=sample,
            seed=seed,
            sources=sources,
            **row_names([data, *tables]),
        )
    print_comparison(comparison, as_json=as_json)


@contextmanager
def reporting(
    output: str, files: Sequence[str], running: Running
) -> Iterator[Callable[..., Comparison]]:
    """Check the destination, then give a function that reports on a `Study`'s fields.

    The page lists every warning raised inside the block.
    """
    from drstable_xp.io import writing
    from drstable_xp.report.findings import Study, examine
    from drstable_xp.report.page import render

    if not output.lower().endswith((".html", ".htm")):
        raise ValueError(f"{output}: a report's name ends in .html")
    raised: list[str] = []

    def note(message: Warning | str, *_: Any, **__: Any) -> None:
        if (text := in_shell_terms(message)) not in raised:
            raised.append(text)
            say(f"warning: {text}")

    def write(**fields: Any) -> Comparison:
        findings = examine(Study(**fields), running.execution())
        draft.write_text(render(findings, raised), encoding="utf-8", errors="replace")
        return findings.comparison

    with writing(output, inputs=files) as draft, warnings.catch_warnings():
        warnings.showwarning = note
        warnings.simplefilter("always", UserWarning)
        yield write
    say(f"wrote {output}")
