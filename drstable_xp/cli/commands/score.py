"""`drstable-xp score`."""

from typing import Annotated

from typer import Argument

import drstable_xp as dx
from drstable_xp.cli.comparison_tables import print_comparison
from drstable_xp.cli.flags.embedding import Seed
from drstable_xp.cli.flags.reading import Batches, Reading, row_names
from drstable_xp.cli.flags.running import Running
from drstable_xp.cli.flags.scoring import (
    AsJson,
    Sample,
    Scoring,
    implied_embedding_metric,
    implied_metric,
    marked,
)
from drstable_xp.cli.flags.standardizing import Standardize, standardized


def score(
    original: Annotated[str, Argument(metavar="ORIGINAL", help="The data, one sample a row.")],
    embeddings: Annotated[
        list[str], Argument(metavar="EMBEDDING", help="Coordinates of the same samples.")
    ],
    *,
    scoring: Scoring,
    batches: Batches,
    standardize: Standardize = False,
    sample: Sample = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    running: Running,
    reading: Reading,
) -> None:
    """Score embeddings by trustworthiness and continuity.

    Trustworthiness falls when an embedding brings in false neighbours, and continuity when it
    loses true ones; 1 is best, and chance is what an unrelated embedding scores. The rank is by
    r_nx, the share of neighbours kept, rescaled so that chance is 0.

    Files are text tables, xlsx, Parquet, NPY, sparse NPZ, h5ad, zarr, Matrix Market, 10x folders,
    PHYLIP distances, QIIME 2 ordinations or word vectors.
    A flag marked [FILE=] applies to every file, or to the one named, and can be repeated.

    \b
    Examples:
      drstable-xp score data.csv umap.csv tsne.npy -k 5,20
      drstable-xp score cells.h5ad:X_pca cells.h5ad:X_umap --sample 2000 --json
      drstable-xp score counts.tsv umap.csv --transpose --labels types.csv
      drstable-xp score data.xlsx map.csv --header map.csv=no
      drstable-xp score cells.h5ad:X_pca cells.h5ad:X_harmony --within donor
    """
    data, *tables = reading.read(
        [original, *embeddings],
        distances=scoring.embedding_metric == "precomputed",
        batches=batches,
        metric=scoring.metric,
    )
    comparison = dx.compare(
        running.placed(standardized(data, scoring.metric) if standardize else data.values),
        {x.name: marked(x, running.placed(x.values)) for x in tables},
        k=scoring.sizes(),
        metric=scoring.metric or implied_metric(data),
        p=data.p,
        embedding_metric={
            x.name: scoring.embedding_metric or implied_embedding_metric(x) for x in tables
        },
        convention=scoring.convention.value,
        ties=scoring.ties,
        labels=row_names([data, *tables])["labels"],
        within=data.extra.get("batches"),
        sample=sample,
        rng=seed,
        execution=running.execution(),
    )
    print_comparison(comparison, as_json=as_json)
