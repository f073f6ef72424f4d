"""`drstable-xp score`."""

from dataclasses import replace
from typing import Annotated

from typer import Argument

from drstable_xp.cli.reading import Reading
from drstable_xp.cli.running import Running
from drstable_xp.cli.scoring import AsJson, Scoring, print_scores


def score(
    original: Annotated[str, Argument(metavar="ORIGINAL", help="The data, one sample a row.")],
    embeddings: Annotated[
        list[str], Argument(metavar="EMBEDDING", help="Coordinates of the same samples.")
    ],
    *,
    scoring: Scoring,
    as_json: AsJson = False,
    running: Running,
    reading: Reading,
) -> None:
    """Score embeddings by trustworthiness and continuity.

    Trustworthiness falls when an embedding brings in false neighbours, and continuity when it
    loses true ones; 1 is best. Files are CSV, TSV, xlsx, Parquet, NPY, sparse NPZ or h5ad.
    A flag marked [FILE=] applies to every file, or to the one named, and can be repeated.

    \b
    Examples:
      drstable-xp score data.csv umap.csv tsne.npy -k 5,20
      drstable-xp score cells.h5ad:X_pca cells.h5ad:X_umap --json
      drstable-xp score data.xlsx map.csv --header map.csv=no
    """
    data, *tables = reading.read(
        [original, *embeddings], distances=scoring.embedding_metric == "precomputed"
    )
    if data.distances and not scoring.metric:
        scoring = replace(scoring, metric="precomputed")
    values, scores = running.place(data.values), {}
    for table in tables:
        implied = table.distances and not scoring.embedding_metric
        settings = replace(scoring, embedding_metric="precomputed") if implied else scoring
        scores[table.name] = settings.evaluate(table.name, values, table.values, running)
    print_scores(scores, as_json=as_json)
