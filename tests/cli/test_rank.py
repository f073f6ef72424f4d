import json

import numpy as np
import pandas as pd
import pytest

import drstable_xp as dx
from tests.workflows.ranking.test_ranking import FRAME, SIGNS, X


@pytest.fixture(autouse=True)
def files(tmp_path):
    FRAME.to_csv(tmp_path / "data.csv")
    FRAME.assign(year=2020.5, kind=["x", "y"] * 20).to_csv(tmp_path / "more.csv")


def test_the_json_and_the_files_hold_the_librarys_result(run):
    line = "rank data.csv --orient d --reverse --resamples 50 --seed 3"
    body = json.loads(run(f"{line} -o out.csv --json").stdout)
    found = dx.rank_items(FRAME, orient="d", reverse=True, n_resamples=50, rng=3)
    assert (body["ids"], body["indicators"]) == (list(FRAME.index), list(FRAME))
    assert [body["rank"], *body["interval"].values()] == [
        found.rank.tolist(),
        *found.interval.tolist(),
    ]
    np.testing.assert_allclose(body["loadings"], found.loadings)
    written = pd.read_csv("out.csv", index_col=0).rename_axis("item")
    pd.testing.assert_frame_equal(written, found.to_frame())
    run(f"{line} -o out.npy")
    np.testing.assert_allclose(np.load("out.npy"), found.to_frame())


def test_the_table_the_plot_and_a_warning_use_the_files_names(run, tmp_path):
    result = run("rank more.csv --orient a --keep year --top 3 --resamples 20 --plot ranks.svg")
    best = dx.rank_items(FRAME, orient="a", n_resamples=0).to_frame()["rank"].idxmin()
    assert result.stdout.splitlines()[4].split()[:2] == [best, "1"]
    assert "and 37 more" in result.stdout
    assert "loading 0: 'year'" in result.stderr
    assert best in (tmp_path / "ranks.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--orient kind", "has words"),
        ("--orient year", "--orient is the same for every item"),
        ("--metric cosine", "use --method mds"),
        ("--confidence 95", "--confidence must"),
        ("--plot ranks.txt", ".png"),
        ("", "with --directions"),
        ("--directions a=up", "got 'up'"),
        ("--directions a=+,b", "no value for 'b'"),
        ("--directions a=+,a=-", "twice"),
        ("--directions a=+,2=-", "twice"),
        ("--directions z=+", "no column 'z'"),
        ("--directions +,-", "each of the 8 indicators: 'a', 'b'"),
        ("--orient a --weights a=2", "--weights has no value for 'b'"),
        ("--missing zero", "--missing must be one of"),
    ],
)
def test_a_fault_is_one_line_and_writes_nothing(run, tmp_path, flags, message):
    result = run(f"rank more.csv -o out.csv {flags}")
    assert result.exit_code == 1 and message in result.stderr.splitlines()[-1]
    assert not (tmp_path / "out.csv").exists()


def test_the_command_offers_all_that_the_library_does(run):
    table = FRAME.mask(FRAME > 2.5).rename(columns={"a": "a, or b"})
    table.to_csv("gaps.csv", na_rep="NA")
    directions = ",".join(f"{name}={sign:+}" for name, sign in zip(table, SIGNS, strict=True))
    line = f"rank gaps.csv --directions '{directions}' --weights 1,2,3,4,4,3,2,1 --resamples 20"
    refusal = run(line).stderr
    assert f"{(X > 2.5).sum()} cells" in refusal and "--missing regression" in refusal
    line += " --missing regression --by-method --sensitivity"
    body = json.loads(run(f"{line} -o out.csv --json").stdout)
    weights = [1, 2, 3, 4, 4, 3, 2, 1]
    found = dx.rank_items(
        table, directions=SIGNS, weights=weights, missing="regression", n_resamples=20
    )
    written = pd.read_csv("out.csv", index_col=0).rename_axis("item")
    written["disputed"] = written["disputed"] == "yes"
    for result in found, found.by_method, found.sensitivity:
        expected = result.to_frame().fillna(np.nan)
        pd.testing.assert_frame_equal(written[list(expected)], expected, check_dtype=False)
    assert (body["backwards"], body["filled"]) == (["d", "h"], found.filled.tolist())
    assert body["by_method"]["pca"] == found.by_method.pca.tolist()
    assert body["sensitivity"]["weights_low"] == found.sensitivity.weights[0].tolist()
    assert "hinges_on" in run(f"{line} -o out.npy").stdout
    np.testing.assert_allclose(np.load("out.npy"), written.select_dtypes("number"))
    assert run("embed out.csv -o again.csv").exit_code == 0


def test_a_cell_of_other_text_is_no_gap(run):
    table = FRAME.astype(object)
    table.iloc[[2, 5], 1] = None, "<5"
    table.to_csv("gaps.csv")
    result = run("rank gaps.csv --orient a --missing regression")
    assert result.exit_code == 1 and "row 7, column 'b': '<5'" in result.stderr


@pytest.mark.parametrize("file", ["bare.csv", "bare.npy"])
def test_a_columns_number_is_its_place_in_the_file_everywhere(run, file):
    FRAME.to_csv("bare.csv", header=False)
    np.save("bare.npy", np.column_stack([X[:, 0], X]))
    line = f"rank {file} --resamples 0 --drop {'1,3' if 'npy' in file else 3}"
    body = json.loads(run(f"{line} --orient 2 --json").stdout)
    assert (body["indicators"], body["backwards"]) == (list("2456789"), ["5", "9"])
    assert run(f"{line} --orient 5 --reverse").stdout.splitlines()[-1].split()[0] in "59"
    flags = "--directions 9=-,8=+,7=+,6=+,5=-,4=+,2=+ --method pca --json"
    assert json.loads(run(f"{line} {flags}").stdout)["rank"] == body["rank"]


def test_items_that_are_columns_keep_their_numbers_too(run):
    np.save("turned.npy", [[5.0, 9, 1, 7], [4, 8, 2, 6]])
    lines = run("rank turned.npy --transpose --drop 2 --resamples 0").stdout.splitlines()
    assert [line.split()[0] for line in lines[4:7]] == ["4", "1", "3"]


def test_a_column_that_is_given_a_direction_is_an_indicator(run):
    FRAME[["a", "b"]].assign(stars=np.arange(40) % 5).to_csv("rated.csv")
    body = json.loads(
        run("rank rated.csv --directions a=+,b=+,stars=+ --resamples 0 --json").stdout
    )
    assert body["indicators"] == ["a", "b", "stars"]


def test_a_files_single_precision_constant_is_constant(run):
    pytest.importorskip("pyarrow")
    FRAME.assign(z=np.float32([0.3, 0.30000004] * 20)).to_parquet("data.parquet")
    assert "loading 0: 'z'" in run("rank data.parquet --orient a --resamples 0").stderr


def test_names_stay_text_in_a_spreadsheet(run):
    openpyxl = pytest.importorskip("openpyxl")
    names = ["=1+1", "007", "Côte d'Ivoire", "#REF!x", "1-2", *FRAME.index[5:]]
    FRAME[["a", "b"]].set_axis(names).set_axis(["=A1", "@b"], axis=1).to_csv("odd.csv")
    line = "rank odd.csv --directions =A1=+,@b=+ --sensitivity --resamples 20"
    run(f"{line} -o out.xlsx")
    rows = list(openpyxl.load_workbook("out.xlsx").active.iter_rows(min_row=2))
    assert [row[0].value for row in rows] == names
    assert {cell.data_type for row in rows for cell in (row[0], row[-1]) if cell.value} == {"s"}
    assert sorted(row[1].value for row in rows) == list(range(1, 41))
    run(f"{line} -o out.csv")
    written = pd.read_csv("out.csv")
    assert written.id[0] == "'=1+1" and set(written.hinges_on.dropna()) == {"'=A1", "'@b"}


def test_a_workbook_has_the_files_other_columns_and_says_how_it_was_made(run):
    FRAME.assign(name=[f"Côte {i}" for i in range(40)], score=0.5 + np.arange(40)).to_csv("n.csv")
    run("rank n.csv --drop score --orient a --weights 3,1,1,1,1,1,1,1 --by-method -o out.xlsx")
    rows, indicators, about = pd.read_excel("out.xlsx", sheet_name=None).values()
    assert list(rows)[:4] == ["id", "name", "score (given)", "rank"]
    cells = pytest.importorskip("openpyxl").load_workbook("out.xlsx").active[5]
    assert [x.value for x in cells[1:3]] == ["Côte 3", 3.5]
    assert rows.disputed.eq("yes").tolist() == (rows.spread > 4).tolist()
    assert indicators.direction.tolist() == SIGNS.tolist()
    assert indicators.weight.tolist() == pytest.approx([0.3] + [0.1] * 7)
    assert "by pca" in about.about[0] and "'d', 'h'" in about.about[1]
