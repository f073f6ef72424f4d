import json

import numpy as np
import pandas as pd
import pytest

import drstable_xp as dx

rng = np.random.default_rng(0)
X, Q = rng.normal(size=(200, 16)), rng.normal(size=(30, 16))


def test_several_files_each_with_its_metric(run, tmp_path):
    pytest.importorskip("matplotlib")
    spaces = {"full": X, "bits": np.packbits(X > 0, axis=1), "half": X[:, :8]}
    for name, values in spaces.items():
        np.save(tmp_path / name, values)
    line = "agree full.npy bits.npy half.npy --metric cosine"
    assert "pass --embedding-metric bits=packed_hamming" in run(line).stderr
    assert "names none of" in run(f"{line} --embedding-metric full=hamming").stderr
    line += " --embedding-metric bits=packed_hamming --target 0.9"
    body = json.loads(run(f"{line} --json -o rows.csv --plot recall.svg").stdout)["others"]
    bits = dx.agreement(X, X > 0, metric="cosine", embedding_metric="hamming")
    assert body["bits"]["recall"] == bits.recall
    assert body["bits"]["candidates"] == bits.candidates_for(0.9)
    assert body["half"]["embedding_metric"] == "cosine"
    assert pd.read_csv(tmp_path / "rows.csv").recall_bits.tolist() == bits.pointwise.recall.tolist()
    assert "Recall of the 10 nearest" in (tmp_path / "recall.svg").read_text()
    assert f"'bits' keeps {bits.recall:.1%} of the 10 nearest" in run(line).stdout
    assert "[" in run(f"{line} --sample 50").stdout


def test_queries_are_matched_by_id_and_by_heading(run, tmp_path):
    def table(values, prefix):
        ids = pd.Index([f"{prefix}{i}" for i in range(len(values))], name="id")
        return pd.DataFrame(values, ids).add_prefix("f")

    topics = ["=1+1", "b", "c"] * 10
    table(X, "d").to_csv(tmp_path / "full.csv")
    table(X.round(1), "d")[::-1].to_csv(tmp_path / "round.csv", sep=";")
    table(Q, "q").iloc[:, ::-1].assign(topic=topics).to_csv(tmp_path / "q.csv")
    table(Q.round(1), "q")[::-1].to_csv(tmp_path / "q_round.csv")
    line = "agree full.csv round.csv --queries q.csv"
    flags = "--label-column topic --delimiter round.csv=semicolon --sample 20 -o rows.csv --json"
    entry = json.loads(run(f"{line} --queries q_round.csv {flags}").stdout)["others"]["round"]
    found = dx.agreement(X, X.round(1), queries=(Q, Q.round(1)), labels=topics, sample=20, rng=0)
    assert entry["recall"] == found.recall
    assert entry["interval"]["recall"]["low"] == found.interval.recall[0]
    assert entry["groups"]["b"]["recall"] == found.by_group.recall[1]
    assert entry["most_changed"][0] == f"q{found.most_changed[0]}"
    assert pd.read_csv(tmp_path / "rows.csv").id.tolist() == [f"q{i}" for i in found.pointwise.rows]
    assert ",=1+1" not in (tmp_path / "rows.csv").read_text()

    assert "give --queries 2 times" in run(line).stderr
    table(Q[:, :5], "q").to_csv(tmp_path / "narrow.csv")
    said = run(f"{line} --queries narrow.csv").stderr
    assert said.endswith(
        "narrow.csv lacks the column 'f5' of round.csv; give it the same columns\n"
    )
    assert "is an input" in run(f"{line} --queries q_round.csv -o q.csv").stderr
