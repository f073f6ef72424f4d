"""This version offers all that each release did."""

import functools
import json
from pathlib import Path

import pytest

from . import commands
from .library import signature
from .offer import PARTS, breaches

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*.*"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
EXTRAS = {"names": ["sklearn", "matplotlib"], "results": ["sklearn"], "json": ["matplotlib"]}
# Changed on purpose. docs/changelog.md has the upgrade step of each.
CHANGED = [
    "parameters / embedding_metric / default",
    "pointwise / table / index",
    "rank_items / parameters / method / default",
    "rank / flags / --method / default",
]


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


@functools.cache
def observed(part):
    return PARTS[part]()


def test_every_release_is_on_record():
    assert [folder.name for folder in RELEASES] == ["0.1.0", "0.2.0"]


@each_release
@pytest.mark.parametrize("part", PARTS)
def test_nothing_has_gone_or_changed(release, part):
    for module in EXTRAS.get(part, ()):
        pytest.importorskip(module)
    found = breaches(read(release / f"{part}.json"), observed(part))
    assert [x for x in found if not any(place in x for place in CHANGED)] == []


@each_release
def test_its_files_give_the_same_scores(release, monkeypatch):
    monkeypatch.chdir(release / "files")
    for name, line in read(release / "files.json").items():
        assert list(breaches(read(Path(name)), json.loads(commands.run(line)))) == []


@pytest.mark.parametrize(
    ("later", "allowed"),
    [
        (lambda a, b=1, *, c=2, d=3: None, True),
        (lambda a, b=1, new=0, *, c=2, other=0, d=3, **more: None, True),
        (lambda a=None, b=1, *, c=2, d=3: None, True),
        (lambda a, b=1, *, c=2: None, False),
        (lambda a, b=1, *, c=2, d=3, new: None, False),
        (lambda a, new=0, b=1, *, c=2, d=3: None, False),
        (lambda a, *, b=1, c=2, d=3: None, False),
        (lambda a, /, b=1, *, c=2, d=3: None, False),
        (lambda a, b=1, *, d=3, c=2: None, False),
        (lambda a, b=1.0, *, c=2, d=3: None, False),
        (lambda a, b, *, c=2, d=3: None, False),
        (lambda x, b=1, *, c=2, d=3: None, False),
    ],
)
def test_only_additions_pass(later, allowed):
    found = list(breaches(signature(lambda a, b=1, *, c=2, d=3: None), signature(later)))
    assert (not found) == allowed
