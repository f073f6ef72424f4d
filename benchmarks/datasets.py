"""Public data sets, and maps of them by other packages, which are made once and kept on disk."""

from __future__ import annotations

import gzip
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

import drstable_xp as dx

CACHE = Path(__file__).parent / "results" / "cache"
# Where Debian's package dataset-fashion-mnist puts Zalando Research's images.
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
WORDNET = Path(os.environ.get("WORDNET", "/usr/share/wordnet"))
SENTENCE_MODEL = "all-MiniLM-L6-v2"


def cached(name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
    path = CACHE / f"{name}.npy"
    if not path.exists():
        values = make()
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, values)
    return np.load(path)


def _fashion(kind: str, header: int) -> np.ndarray:
    if not FASHION.exists():
        raise FileNotFoundError(
            "install dataset-fashion-mnist, or name its folder in FASHION_MNIST"
        )
    files = (FASHION / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
    parts = (gzip.decompress(file.read_bytes()) for file in files)
    return np.concatenate([np.frombuffer(part, np.uint8, offset=header) for part in parts])


def fashion_pixels(n: int) -> np.ndarray:
    return _fashion("images-idx3", 16).reshape(-1, 784)[:n]


def fashion_labels(n: int) -> np.ndarray:
    return _fashion("labels-idx1", 8)[:n]


def fashion_components(n: int) -> np.ndarray:
    return cached(f"fashion-{n}", lambda: dx.pca(fashion_pixels(n), n_components=50).embedding)


def open_tsne(X: np.ndarray, seed: int = 0, **settings: object) -> np.ndarray:
    from openTSNE import TSNE

    return np.asarray(TSNE(random_state=seed, **{"n_jobs": -1, **settings}).fit(X))


def fashion_map(method: str, n: int) -> np.ndarray:
    """Of the 50 components, by "pca", or with the defaults of "tsne" (openTSNE) or "umap"."""
    X = fashion_components(n)
    if method == "tsne":
        return cached(f"fashion-{n}-tsne", lambda: open_tsne(X))
    return cached(f"fashion-{n}-{method}", lambda: dx.embed(X, method).embedding)


def _definitions(n: int) -> list[str]:
    """Of words, from Princeton's WordNet."""
    if not WORDNET.exists():
        raise FileNotFoundError("install wordnet-base, or name its folder in WORDNET")
    files = (WORDNET / f"data.{part}" for part in ("noun", "verb", "adj", "adv"))
    lines = (line for file in files for line in file.read_text("ascii").splitlines())
    glosses = (line.split("|")[1] for line in lines if not line.startswith(" "))
    texts = sorted({gloss.split(";")[0].strip() for gloss in glosses})
    return [texts[i] for i in np.random.default_rng(0).choice(len(texts), n, replace=False)]


def sentence_vectors(n: int, model: str = SENTENCE_MODEL) -> np.ndarray:
    """(n, 384), of unit length, in float32."""

    def make() -> np.ndarray:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(f"sentence-transformers/{model}", device="cpu").encode(
            _definitions(n)
        )

    return cached(f"sentences-{n}" if model == SENTENCE_MODEL else f"sentences-{n}-{model}", make)


def sentence_map(n: int) -> np.ndarray:
    return cached(f"sentences-{n}-tsne", lambda: open_tsne(sentence_vectors(n), metric="cosine"))
