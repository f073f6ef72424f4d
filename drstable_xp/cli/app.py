"""The table of commands."""

import atexit
import gc
from typing import Annotated

import typer

from drstable_xp.cli.command import command
from drstable_xp.cli.commands.agree import agree
from drstable_xp.cli.commands.bench import bench
from drstable_xp.cli.commands.compile import compile
from drstable_xp.cli.commands.consensus import consensus
from drstable_xp.cli.commands.demo import demo
from drstable_xp.cli.commands.diagnose import diagnose
from drstable_xp.cli.commands.embed import embed
from drstable_xp.cli.commands.info import info
from drstable_xp.cli.commands.place import place
from drstable_xp.cli.commands.rank import rank
from drstable_xp.cli.commands.refine import refine
from drstable_xp.cli.commands.report import report
from drstable_xp.cli.commands.score import score
from drstable_xp.cli.commands.stability import stability
from drstable_xp.cli.commands.tune import tune
from drstable_xp.runtime.interrupts import leave_abandoned_calls

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_JUDGING = (score, diagnose, report, agree)
_MAKING = (embed, tune, refine, place, stability, consensus, rank)
for function in (*_JUDGING, *_MAKING, demo, info, compile, bench):
    app.command()(command(function))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"drstable-xp {version('drstable-xp')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Score how far low-dimensional embeddings can be trusted.

    \b
    Example:
      drstable-xp score data.csv umap.csv tsne.csv -k 5,20
    """


def main() -> None:
    """Run the command line."""
    # Each collection walks all that pandas and SciPy define: so few of them, and none at the end.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="drstable-xp")
    except SystemExit as end:
        if isinstance(end.code, int):
            leave_abandoned_calls(end.code)
        raise
