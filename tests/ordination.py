"""vegan's values on its dune meadows, and Kruskal's stress by its definition."""

import json
from pathlib import Path

import numpy as np
from sklearn.isotonic import isotonic_regression

DUNE = json.loads((Path(__file__).parent / "reference" / "vegan_dune.json").read_text("utf-8"))


def kruskal(d, e):
    e = e[np.lexsort((e, d))]
    return np.linalg.norm(e - isotonic_regression(e)) / np.linalg.norm(e)
