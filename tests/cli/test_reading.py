"""Rows reach their own coordinates and labels, or the command stops."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import drstable_xp as dx
from drstable_xp.io import read_table

N = 36
X = np.random.default_rng(0).normal(size=(N, 5)) * [5, 4, 1, 1, 1]
SHUFFLE = np.random.default_rng(1).permutation(N)
IDS = [f"s{i}" for i in range(N)]
DATA = pd.DataFrame(X, IDS).add_prefix("PC_")
MAP = pd.DataFrame(X[:, :2], IDS, ["x", "y"])
TYPES = pd.Series(["T cell", "B cell", "NK cell"] * (N // 3), IDS, name="type")
RIGHT = [dx.trustworthiness(X, X[:, :2])]


@pytest.fixture
def score(run):
    """The trustworthiness, or the error."""

    def score(line):
        result = run(f"score {line} -k 5 --json --accelerator off")
        score.said = result.stderr
        if result.exit_code:
            return result.stderr.splitlines()[-1]
        return next(iter(json.loads(result.stdout)["embeddings"].values()))["trustworthiness"]

    return score


def save(frame, name):
    form = Path(name).suffix
    if form != ".csv":
        pytest.importorskip("pyarrow" if form == ".parquet" else "openpyxl")
    getattr(frame, {".csv": "to_csv", ".xlsx": "to_excel", ".parquet": "to_parquet"}[form])(name)


def keyed(index, data="d.csv", embedding="e.csv"):
    save(DATA.set_axis(index), data)
    save(MAP.set_axis(index).iloc[SHUFFLE], embedding)
    return f"{data} {embedding}"


def visits(*names):
    return pd.MultiIndex.from_product([IDS[: N // 3], names], names=["patient", "visit"])


@pytest.mark.parametrize("data", ["d.csv", "d.parquet"])
@pytest.mark.parametrize("embedding", ["e.csv", "e.parquet"])
def test_a_key_of_two_columns(score, data, embedding):
    assert score(keyed(visits("a", "b", "c"), data, embedding)) == RIGHT


def test_a_key_with_numbers(score):
    files = keyed(visits(0, 1, 2))
    assert score(files) == RIGHT
    assert score(f"{files} --drop visit") == score(f"{files} --id-column patient,visit") == RIGHT


def test_a_float_index(score):
    files = keyed(pd.Index(np.arange(N) / 4, name="time"))
    assert "--id-column e.csv=time" in score(files)
    assert "--drop d.csv=time" in score(f"{files} --id-column e.csv=time")
    assert score(f"{files} --id-column time") == score(f"{files} --drop time") == RIGHT


def test_shared_axes_are_coordinates(score):
    DATA.to_csv("d.csv")
    (DATA.iloc[:, :2] * [1, -1]).to_csv("e.csv")
    assert score("d.csv e.csv") == RIGHT


def test_labels_in_another_order_stop_the_command(score):
    DATA.assign(type=TYPES).to_csv("d.csv", index=False)
    MAP.assign(type=TYPES).iloc[SHUFFLE].to_csv("e.csv", index=False)
    assert re.search("'type' has the same values .* different orders", score("d.csv e.csv"))


def test_labels_that_contradict_the_row_numbers(score):
    DATA.assign(type=TYPES).reset_index(drop=True).to_csv("d.csv")
    MAP.assign(type=TYPES).set_axis(SHUFFLE).to_csv("e.csv")
    assert "yet its labels are in the order of d.csv" in score("d.csv e.csv")


def test_ids_under_another_heading(score):
    DATA.assign(barcode=[f"b{x}" for x in IDS]).to_csv("d.csv")
    MAP.rename(index="b{}".format).iloc[SHUFFLE].to_csv("e.csv", index_label="cell")
    assert score("d.csv e.csv") == RIGHT


@pytest.mark.parametrize("names", [{}, {"name": IDS}])
def test_an_embedding_saved_after_sorting(score, names):
    np.save("d.npy", X)
    MAP.reset_index(drop=True).assign(**names).sort_values("x").to_csv("e.csv")
    assert re.search("was reordered.*--by-id", score("d.npy e.csv"))
    assert score("d.npy e.csv --by-id") == RIGHT


def test_shuffled_data(score):
    DATA.set_axis(SHUFFLE).to_csv("d.csv")
    MAP.reset_index(drop=True).to_csv("e.csv")
    np.save("e.npy", MAP)
    assert "--by-position" in score("d.csv e.csv")
    assert score("d.csv e.csv --by-position") == score("d.csv e.npy --by-position") == RIGHT
    assert re.search("d.csv has shuffled row numbers.*--by-position", score("d.csv e.npy"))


@pytest.mark.parametrize("step", ["D", "7h"])
@pytest.mark.parametrize(
    "files", [("d.csv", "e.xlsx"), ("d.parquet", "e.csv"), ("d.xlsx", "e.parquet")]
)
def test_dates_match_across_forms(score, step, files):
    assert score(keyed(pd.date_range("2024-01-01", periods=N, freq=step), *files)) == RIGHT


def test_transpose(score, run):
    DATA.T.to_csv("d.csv")
    MAP.iloc[SHUFFLE].to_csv("e.csv")
    assert score("d.csv e.csv").endswith("columns of d.csv, pass --transpose")
    assert score("d.csv e.csv --transpose") == RIGHT
    np.save("e.npy", MAP.T)
    sparse.save_npz("d.npz", sparse.csr_array(X.T))
    assert score("d.npz e.npy --transpose").endswith("pass --transpose-file e.npy")
    assert score("d.npz e.npy --transpose --transpose-file e.npy") == RIGHT
    assert run("embed d.csv --transpose -o out.csv --orient PC_0").exit_code == 0
    table = read_table("out.csv")
    assert list(table.ids) == IDS and table.values[:, 0] @ (X[:, 0] - X[:, 0].mean()) > 0


def test_a_square_table_is_not_paired_the_wrong_way_round(score):
    pd.DataFrame(np.random.default_rng(0).normal(size=(N, N)), columns=IDS).to_csv("d.csv")
    MAP.to_csv("e.csv")
    assert score("d.csv e.csv").endswith("--transpose")


CODES = pd.Series(np.arange(N) % 3, IDS)
EXTRA = pd.concat([TYPES, pd.Series({"other": "T cell"}, name="type")])[::-1]
LABEL_FILES = {
    "bare.txt": (TYPES, lambda x: TYPES.to_csv(x, header=False, index=False)),
    "headed.csv": (TYPES, lambda x: TYPES.to_csv(x, index=False)),
    "ids.tsv": (TYPES, lambda x: TYPES.iloc[SHUFFLE].to_csv(x, header=False, sep="\t")),
    "more.csv": (TYPES, EXTRA.to_csv),
    "r.txt": (TYPES, lambda x: TYPES[::-1].to_csv(x, sep=" ", quoting=2, index_label=False)),
    "codes.txt": (CODES, lambda x: np.savetxt(x, CODES)),
    "series.csv": (CODES, lambda x: CODES.to_csv(x, index=False)),
    "counted.csv": (CODES, CODES.reset_index(drop=True).to_csv),
    "codes.npy": (CODES, lambda x: np.save(x, CODES)),
    "words.npy": (TYPES, lambda x: np.save(x, TYPES.tolist())),
    "more.xlsx": (TYPES, lambda x: save(EXTRA.to_frame(), x)),
    "more.parquet": (TYPES, lambda x: save(EXTRA.to_frame(), x)),
}


@pytest.mark.parametrize("name", LABEL_FILES)
def test_labels_from_a_file(run, name):
    expected, write = LABEL_FILES[name]
    write(name)
    DATA.assign(kind=["p", "q"] * (N // 2)).to_csv("d.csv")
    result = run(f"embed d.csv -o out.csv --labels {name}")
    assert result.exit_code == 0, result.stderr
    assert read_table("out.csv").labels == tuple(map(str, expected))


def test_labels_among_other_facts(run, score):
    DATA.to_csv("d.csv")
    MAP.to_csv("e.csv")
    pd.DataFrame({"type": TYPES, "site": CODES}).to_csv("m.csv")
    assert re.search("--label-column m.csv=COLUMN.*type, site", score("d.csv e.csv --labels m.csv"))
    for column in "type", "2", "m.csv=type":
        result = run(f"score d.csv e.csv -k 5 --json --labels m.csv --label-column {column}")
        found = json.loads(result.stdout)["embeddings"]["e"]
        assert (set(found["groups"]), found["trustworthiness"]) == (set(TYPES), RIGHT)
    assert "m.csv is an input" in run("embed d.csv --labels m.csv -o m.csv").stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TYPES[1:].to_csv(), "lacks 1 of the ids"),
        (TYPES[1:].to_csv(index=False), "may be a heading or a label"),
        (TYPES[2:].to_csv(index=False), "36 rows but m.csv has 34"),
        (TYPES.mask(CODES == 2).to_csv(), "sample 's2' has no label"),
    ],
    ids=["id", "heading", "length", "empty"],
)
def test_labels_that_do_not_fit(run, text, message):
    DATA.to_csv("d.csv")
    Path("m.csv").write_text(text)
    assert message in run("embed d.csv -o out.csv --labels m.csv").stderr


def test_an_error_is_short(score):
    assert len(score(f"d.csv e.csv --header {'x' * 9999}")) < 800


def test_keys_under_other_headings(score):
    keys = pd.MultiIndex.from_product([[f"S{i}" for i in range(12)], list("abc")])
    DATA.set_axis(keys.set_names(["Site", "Season"])).to_csv("d.csv")
    MAP.set_axis(keys.set_names(["place", "when"])).iloc[SHUFFLE].to_csv("e.csv")
    assert score("d.csv e.csv") == RIGHT
    DATA.join(TYPES).to_csv("d.csv", index=False)
    MAP.assign(label=TYPES).sort_values("label").to_csv("e.csv", index=False)
    assert "in different orders" in score("d.csv e.csv")


def test_groups_that_never_repeat_are_ids(score):
    assert score(keyed(pd.Index(IDS, name="group"))) == RIGHT


@pytest.mark.parametrize("embedding", ["e.xlsx", "e.parquet"])
def test_months_match_in_every_form(score, embedding):
    assert (
        score(keyed(pd.period_range("2020-01", periods=N, freq="M"), embedding=embedding)) == RIGHT
    )


def test_an_embedding_sorted_by_label_beside_no_ids(score):
    np.save("d.npy", X)
    MAP.join(TYPES).sort_values("type").to_csv("e.csv")
    assert re.search("seems sorted by its labels.*--by-position", score("d.npy e.csv"))


def test_distances_with_headings_alone(score):
    pd.DataFrame(dx.kernels.pairwise_distances(X), columns=IDS).to_csv("d.csv", index=False)
    MAP.iloc[SHUFFLE].to_csv("e.csv")
    assert score("d.csv e.csv --metric precomputed") == RIGHT


def test_a_map_in_any_form_is_asked_about_its_other_columns(score):
    anndata = pytest.importorskip("anndata")
    wider = MAP.assign(seurat_clusters=SHUFFLE % 4)
    cells = anndata.AnnData(X, pd.DataFrame({"seurat_clusters": SHUFFLE % 4}, IDS))
    cells.obsm["map"] = wider
    cells.write_h5ad("d.h5ad")
    np.save("e.npy", wider)
    MAP.assign(pseudotime=X[:, 4]).to_csv("e.csv")
    for file in "d.h5ad:map", "e.npy", "e.csv":
        flag = re.search(r"--drop [^\s,]+", score(f"d.h5ad {file}"))[0]
        assert score(f"d.h5ad {file} {flag}") == RIGHT


def test_a_constant_is_asked_about_where_the_metric_depends_on_it(score):
    DATA.assign(pH=7.0).to_csv("d.csv")
    MAP.to_csv("e.csv")
    expected = dx.trustworthiness(DATA.assign(pH=7.0), MAP, metric="cosine")
    assert "--drop d.csv=pH" in score("d.csv e.csv --metric cosine")
    assert score("d.csv e.csv --metric cosine --keep d.csv=pH") == [expected]


def test_row_numbers_beside_the_datas_names(score):
    DATA.reset_index(names="name").to_csv("d.csv")
    MAP.reset_index(drop=True).iloc[SHUFFLE].to_csv("e.csv")
    assert score("d.csv e.csv") == RIGHT


@pytest.mark.parametrize(
    "line", ["rank d.csv --orient 3 --resamples 20", "diagnose d.csv e.csv -k 5"]
)
def test_tables_of_results_read_back(run, line):
    DATA.join(TYPES).to_csv("d.csv")
    MAP.to_csv("e.csv")
    assert run(f"{line} -o out.csv").exit_code == 0
    expected = pd.read_csv("out.csv", float_precision="round_trip")
    assert read_table("out.csv").values.tolist() == expected.iloc[:, 2:].to_numpy().tolist()


def test_a_header_of_two_rows(score):
    MAP.to_csv("e.csv")
    top, *rows = DATA.to_csv().splitlines(keepends=True)
    Path("d.csv").write_text("".join([top, ",m,m,s,s,kg\n", *rows]))
    assert score("d.csv e.csv " + re.search(r"--header \S+", score("d.csv e.csv"))[0]) == RIGHT
