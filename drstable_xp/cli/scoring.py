"""Scoring several embeddings and printing the result, for `score` and `demo`."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Option

import drstable_xp as dx
from drstable_xp.cli.command import say
from drstable_xp.cli.running import Running

AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]


class Convention(StrEnum):
    standard = "standard"
    drstable = "drstable"


@dataclass(frozen=True)
class Scoring:
    """The flags that define a score."""

    k: Annotated[
        str, Option("-k", "--k", metavar="K,K", help="Neighbourhood sizes, with commas between.")
    ] = "5,20"
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Distance in the original space, such as cosine, manhattan or precomputed. "
            "Default: euclidean, or precomputed for a distance table with labels.",
        ),
    ] = None
    embedding_metric: Annotated[
        str | None, Option(metavar="NAME", help="Distance in the embeddings; the same default.")
    ] = None
    convention: Annotated[
        Convention, Option(help="standard is scikit-learn's; drstable is the R package's.")
    ] = Convention.standard

    def __post_init__(self) -> None:
        self.sizes()

    def sizes(self) -> list[int]:
        try:
            return [int(size) for size in self.k.split(",")]
        except ValueError:
            raise ValueError(f"-k takes whole numbers such as 5,20; got {self.k!r}") from None

    def evaluate(
        self, name: str, original: Any, embedding: Any, running: Running
    ) -> dict[str, list[Any]]:
        """One embedding's scores over k. Errors and warnings carry its name."""
        from drstable_xp.backend import to_host

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {name}: {message}")
            try:
                scores = dx.evaluate(
                    running.place(original),
                    running.place(embedding),
                    k=self.sizes(),
                    metric=self.metric or "euclidean",
                    embedding_metric=self.embedding_metric or "euclidean",
                    convention=self.convention.value,
                    execution=running.execution(),
                )
            except ValueError as error:
                raise ValueError(f"scoring {name}: {error}") from error
        measures = ("k", "trustworthiness", "continuity", "chance")
        return {measure: to_host(getattr(scores, measure)).tolist() for measure in measures}


def print_scores(scores: Mapping[str, dict[str, list[Any]]], *, as_json: bool) -> None:
    """Print what `Scoring.evaluate` gave for each embedding."""
    if as_json:
        wanted = ("k", "trustworthiness", "continuity")
        body = {name: {key: found[key] for key in wanted} for name, found in scores.items()}
        typer.echo(json.dumps({"embeddings": body}))
        return
    width = max(map(len, ["embedding", *scores]))
    typer.echo(f"{'embedding':<{width}}  {'k':>6}  trustworthiness  continuity  chance")
    for name, found in scores.items():
        for k, t, c, chance in zip(*found.values(), strict=True):
            typer.echo(f"{name:<{width}}  {k:>6}  {t:>15.4f}  {c:>10.4f}  {chance:>6.4f}")
