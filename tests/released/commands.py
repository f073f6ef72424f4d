"""The commands' flags and JSON, and the files that they write."""

import csv
import io
import json
import re
import runpy
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from enum import Enum
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import typer

from .samples import LABELS, N, X

IDS = ["=1+1", "007", "é, ü", 'a "b"', *(f"row{i}" for i in range(4, N))]
WRITING = [
    "embed data.csv -o pca.csv",
    "embed data.csv -o isomap.tsv --method isomap --components 3",
    "embed data.csv -o kernel.npy --method kernel_pca --param gamma=0.001",
    "consensus pca.csv isomap.tsv -o blend.csv --weights-output weights.csv --original data.csv",
]
# reversed.csv has no labels, so these scores need the written files' ids and labels too.
READING = {
    "csv.json": "score reversed.csv pca.csv blend.csv weights.csv -k 1,5,12 --json",
    "tsv.json": "score reversed.csv isomap.tsv -k 1,5,12 --json",
    "npy.json": "score data.csv kernel.npy -k 1,5,12 --json",
}
PRINTING = [
    "embed data.csv -o pca.csv",
    "embed data.csv -o other.csv --method kernel_pca --param gamma=0.001 --orient x0",
    "score data.csv pca.csv --sample 30",
    "report data.csv pca.csv -o report.html -k 5",
    "stability data.csv --subsets 2",
    "consensus pca.csv other.csv -o blend.csv --method classical_mds",
    "demo -k 5 --accelerator off",
    "info",
    "bench --case neighbourhood_mask --size 50 --repeats 1 --device cpu",
]


def main():
    runpy.run_module("drstable_xp", run_name="__main__")


def run(line):
    """The stdout of a command that has to succeed."""
    out, err = io.StringIO(), io.StringIO()
    with mock.patch.object(sys, "argv", ["drstable-xp", *line.split()]):
        try:
            with redirect_stdout(out), redirect_stderr(err):
                main()
        except SystemExit as end:
            assert not end.code, f"{line}: {err.getvalue()}"
    return out.getvalue()


def write_inputs():
    header = ["id", *(f"x{j}" for j in range(X.shape[1]))]
    rows = [[name, *values] for name, values in zip(IDS, X.tolist(), strict=True)]
    labelled = [[*row, x] for row, x in zip([header, *rows], ["label", *LABELS], strict=True)]
    for name, table in {"data.csv": labelled, "reversed.csv": [header, *rows[::-1]]}.items():
        with open(name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(table)


def write_files(folder):
    with chdir(folder):
        write_inputs()
        for line in WRITING:
            run(line)
        for name, line in READING.items():
            Path(name).write_text(run(line), encoding="utf-8")
    return READING


def keys(value):
    """A JSON value's structure. A list stands for its first item; GPUs vary by machine."""
    if isinstance(value, dict):
        return {key: keys(x) for key, x in value.items() if not key.startswith("cuda:")}
    return {"[]": keys(value[0])} if isinstance(value, list) and value else {}


def observe_json():
    with TemporaryDirectory() as folder, chdir(folder):
        write_inputs()
        return {line: keys(json.loads(run(f"{line} --json"))) for line in PRINTING}


def flags(command):
    found, required, position, context = {}, [], 0, typer.Context(command)
    for x in command.params:
        entry = {"values": 0 if getattr(x, "is_flag", False) else x.nargs, "repeats": x.multiple}
        if x.param_type_name == "argument":
            names, position = [f"argument {position}"], position + 1
        else:
            names = [*x.opts, *x.secondary_opts]
        if x.required:
            required += names
        else:
            entry["default"] = x.default.value if isinstance(x.default, Enum) else x.default
        # Where Typer keeps a parameter's choices depends on its version; its help does not.
        if choices := re.search(r"[\w-]+(\|[\w-]+)+", x.get_help_record(context)[0]):
            entry["choices"] = dict.fromkeys(choices[0].split("|"), True)
        found |= dict.fromkeys(names, entry)
    return {"flags": found, "required": required}


def observe_flags():
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as called:
        main()
    root = typer.main.get_command(called.call_args.args[0])
    top = flags(root) | {"help": dict.fromkeys(root.context_settings["help_option_names"], True)}
    return {"drstable-xp": top} | {name: flags(x) for name, x in root.commands.items()}
