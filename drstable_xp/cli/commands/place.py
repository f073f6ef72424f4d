"""`drstable-xp place`."""

from typing import Annotated

import typer
from typer import Argument, Option

import drstable_xp as dx
from drstable_xp.cli.flags.embedding import Output, Seed
from drstable_xp.cli.flags.reading import Reading, in_columns_of, is_anndata, row_names
from drstable_xp.cli.flags.running import Running
from drstable_xp.cli.flags.scoring import AsJson, DataMetric, implied_metric
from drstable_xp.cli.flags.standardizing import Standardize, standardized
from drstable_xp.cli.printing import print_json
from drstable_xp.embeddings.placing.by_ranks import NEIGHBOURS
from drstable_xp.workflows.placement import UNUSUAL


def place(
    original: Annotated[str, Argument(metavar="ORIGINAL", help="The data, one sample a row.")],
    embedding: Annotated[str, Argument(metavar="EMBEDDING", help="Its map, by any method.")],
    new: Annotated[str, Argument(metavar="NEW", help="New rows, with the data's columns.")],
    *,
    output: Output,
    k: Annotated[int, Option("-k", "--k", metavar="K", help="Neighbours to keep.")] = NEIGHBOURS,
    standardize: Standardize = False,
    metric: DataMetric = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Take the p-values from this many random old rows.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    running: Running,
    reading: Reading,
) -> None:
    """Put new rows on an existing map, and say which are unlike the old ones.

    After each row's coordinates, the output has the share of its true neighbours that it keeps,
    and its p-value. --standardize scales the new rows by the data's means and variances. With a
    distance table, NEW holds each new row's distances to the old ones.

    \b
    Example:
      drstable-xp place data.csv umap.csv new.csv -o placed.csv
    """
    from drstable_xp.io import writing_array
    from drstable_xp.io.source import split_entry

    if is_anndata(new) and not split_entry(new)[1]:
        raise ValueError(
            f"name the matrix of {new} that lies in the data's space, as in {new}:X_scVI. "
            "Principal components of its own do not: drstable_xp.tl.place projects the cells"
        )
    with writing_array(output, inputs=[original, embedding, new]) as save:
        data, embedded, asking = reading.read([original, embedding], outside=[new], metric=metric)
        if embedded.distances:
            raise ValueError(f"{embedded.path} is a distance table; placing needs coordinates")
        old_rows, new_rows = data.values, in_columns_of(data, asking)
        if not data.distances and new_rows.shape[1:] != old_rows.shape[1:]:
            widths = f"{old_rows.shape[1]:,} columns, but {new} has {new_rows.shape[1]:,}"
            hint = "; drstable_xp.tl.place projects cells on components" if is_anndata(new) else ""
            raise ValueError(f"{original} has {widths}{hint}")
        if standardize:
            both = standardized(data, metric, new_rows)
            old_rows, new_rows = both[: old_rows.shape[0]], both[old_rows.shape[0] :]
        found = dx.place(
            *map(running.placed, (old_rows, embedded.values, new_rows)),
            k=k,
            metric=metric or implied_metric(data),
            p=data.p,
            sample=sample,
            rng=seed,
            execution=running.execution(),
        )
        table = found.to_frame()
        save(table.to_numpy(), columns=list(table), **row_names([asking]))

    if not as_json:
        typer.echo(f"{output}: {found._title()}.")
        return
    rows, width = found.embedding.shape
    body = {"output": output, "rows": rows, "components": width, "k": k}
    unusual = int((table["p_value"] <= UNUSUAL).sum())
    print_json(body | {"kept": table["kept"].mean(), "unusual": unusual})
