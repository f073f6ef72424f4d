"""The time of `demo digits -o` beside release 0.1.0's, and the page's size at 100,000 points.

The release comes from this clone's history. The large page has three maps and 32-character ids.
"""

import compileall
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import drstable_xp as dx
from benchmarks import datasets
from benchmarks.rows import Row, Size, Target, slower
from benchmarks.suites.refining import count

ROOT, RELEASE = Path(__file__).parents[2], "8899f1f"


def checkout(commit: str, _: np.ndarray) -> tuple[Path]:
    folder = datasets.CACHE / f"source-{commit}"
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", commit, "drstable_xp"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    compileall.compile_dir(folder, quiet=1, force=True)
    return (folder,)


def demo(folder: Path) -> list[float]:
    command = [sys.executable, "-m", "drstable_xp", "demo", "digits", "-o", "report.html"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return []


def megabytes(X: np.ndarray, Y: np.ndarray) -> list[float]:
    rng = np.random.default_rng(0)
    ids = [rng.bytes(16).hex() for _ in X]
    pictures = {"a": Y, "b": X[:, :2], "c": X[:, 2:4]}
    with tempfile.TemporaryDirectory() as folder:
        path = dx.write_report(pd.DataFrame(X, ids), pictures, Path(folder, "a.html"), k=10)
        return [path.stat().st_size / 1e6]


def rows(size: Size) -> Iterator[Row]:
    row = partial(Row, work=demo, data=count, n=1797, needs="sklearn", repeats=5)
    yield (release := row("demo 0.1.0", prepare=partial(checkout, RELEASE)))
    yield row("demo", prepare=partial(checkout, "HEAD"), targets=[slower(release, 1 / 3)])
    target = Target("MB", lambda found, _: float(found.outputs[0]), high=25)
    yield Row("page", megabytes, "clustered", size(100_000), [target], repeats=1, warm=False)
