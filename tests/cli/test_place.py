"""`drstable-xp place`."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

import drstable_xp as dx

TABLE = pd.DataFrame(
    np.random.default_rng(0).normal(size=(70, 3)) * [9, 3, 1],
    pd.Index([f"s{row}" for row in range(70)], name="id"),
    ["a", "b", "c"],
).assign(count=np.arange(70) * 7 % 41)  # whose ten new values all differ, as ids do
OLD, NEW = TABLE[:60], TABLE[60:]
MAP = OLD[["a", "b"]]


@pytest.fixture
def place(run):
    OLD.to_csv("old.csv")
    MAP[::-1].to_csv("map.csv")
    NEW.iloc[:, ::-1].to_csv("new.csv")
    return lambda line: run(f"place {line} -o out.csv")


def assert_wrote(result, expected):
    assert result.exit_code == 0, result.output
    assert_allclose(pd.read_csv("out.csv").iloc[:, -4:], expected.to_frame())


def test_rows_and_columns_are_matched_by_name(place):
    expected = dx.place(OLD, MAP, NEW, k=5, metric="manhattan")
    result = place("old.csv map.csv new.csv -k 5 --metric manhattan --json")
    assert_wrote(result, expected)
    written = pd.read_csv("out.csv", index_col="id")
    assert (list(written), list(written.index)) == (list(expected.to_frame()), list(NEW.index))
    body = json.loads(result.stdout)
    assert (body["rows"], body["unusual"]) == (10, (expected.p_value <= 0.05).sum())
    assert body["kept"] == pytest.approx(expected.kept.mean())


def test_new_rows_are_standardized_as_the_old_ones(place):
    expected = dx.place(OLD / OLD.std(), MAP, NEW / OLD.std())
    assert_wrote(place("old.csv map.csv new.csv --standardize"), expected)
    sparse.save_npz("old.npz", sparse.csr_array(OLD.to_numpy()))
    np.save("map.npy", MAP)
    np.save("new.npy", NEW)
    assert_wrote(place("old.npz map.npy new.npy --standardize"), expected)


def test_distance_tables(place):
    pd.DataFrame(cdist(OLD, OLD), OLD.index, OLD.index).to_csv("among.csv")
    pd.DataFrame(cdist(NEW, OLD), NEW.index, OLD.index).iloc[:, ::-1].to_csv("across.csv")
    result = place("among.csv map.csv across.csv")
    assert_wrote(result, dx.place(OLD, MAP, NEW))
    assert "New rows: 10. They keep" in result.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("old.csv map.csv map.npy --standardize", "old.csv has 4 columns, but map.npy has 2"),
        ("old.csv map.csv map.csv", "map.csv lacks the column 'c' of old.csv"),
        ("old.csv map.csv new.csv -k 60", "-k must be an integer from 1 to 59"),
        ("old.csv map.csv new.h5ad", "name the matrix of new.h5ad"),
    ],
)
def test_refusals(place, line, message):
    np.save("map.npy", MAP)
    result = place(line)
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize("rows", [1, 10])
def test_a_constant_that_the_data_leaves_out_is_left_out_of_any_new_rows(place, rows):
    OLD.assign(version=0.5).to_csv("old.csv")
    NEW.assign(version=np.linspace(0.5, 2, 10))[:rows].to_csv("new.csv")
    assert_wrote(place("old.csv map.csv new.csv"), dx.place(OLD, MAP, NEW[:rows]))


def test_standardizing_does_not_hide_a_departure_from_a_constant(place):
    np.save("old.npy", OLD.assign(z=0.5))
    np.save("new.npy", NEW.assign(z=1000))
    np.save("map.npy", MAP)
    assert json.loads(place("old.npy map.npy new.npy --standardize --json").stdout)["unusual"] == 10


def test_the_output_is_read_back_as_a_map_of_the_new_rows(place, run):
    place("old.csv map.csv new.csv")
    assert "2 columns" in run("score new.csv out.csv -k 2 --keep count").stderr.splitlines()[1]
