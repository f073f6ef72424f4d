"""`drstable-xp demo`."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from drstable_xp.cli.command import say
from drstable_xp.cli.running import Running
from drstable_xp.cli.scoring import AsJson, Scoring, print_scores


class Dataset(StrEnum):
    swiss_roll = "swiss-roll"
    digits = "digits"


def demo(
    dataset: Annotated[Dataset, typer.Argument(help="The data to embed.")] = Dataset.swiss_roll,
    *,
    scoring: Scoring,
    seed: Annotated[int, typer.Option(min=0, help="For the roll and the random projection.")] = 0,
    as_json: AsJson = False,
    running: Running,
) -> None:
    """Score a few quick embeddings of a built-in data set.

    The swiss roll is generated. The digits come with scikit-learn (the sklearn extra).

    \b
    Example:
      drstable-xp demo digits -k 5,20
    """
    import numpy as np

    rng = np.random.default_rng(seed)
    data, embeddings = _digits() if dataset is Dataset.digits else _swiss_roll(rng)
    say(f"{dataset.value}: {len(data):,} rows, {data.shape[1]} columns; embedded in 2 dimensions")
    centred = data - data.mean(axis=0)
    embeddings["pca"] = centred @ np.linalg.svd(centred, full_matrices=False).Vh[:2].T
    embeddings["random projection"] = centred @ rng.standard_normal((data.shape[1], 2))
    scores = {name: scoring.evaluate(name, data, e, running) for name, e in embeddings.items()}
    print_scores(scores, as_json=as_json)
    if not as_json:
        typer.echo("\n1 is best. Chance is what an embedding unrelated to the data would score.")


def _digits() -> tuple[Any, dict[str, Any]]:
    from drstable_xp.backend import require

    return require("sklearn.datasets", extra="sklearn").load_digits().data, {}


def _swiss_roll(rng: Any, n: int = 2000) -> tuple[Any, dict[str, Any]]:
    """A rolled sheet, and its coordinates when laid flat."""
    import numpy as np

    angle, height = rng.uniform(1.5 * np.pi, 4.5 * np.pi, n), rng.uniform(0, 21, n)
    arc_length = (angle * np.hypot(1, angle) + np.arcsinh(angle)) / 2
    roll = np.column_stack([angle * np.cos(angle), height, angle * np.sin(angle)])
    return roll, {"unrolled": np.column_stack([arc_length, height])}
