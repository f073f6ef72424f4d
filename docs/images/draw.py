"""Draw the manual's figures into this folder, from the pages' own examples where they have one."""

import io
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from sklearn.datasets import make_swiss_roll

import drstable_xp as dx
from drstable_xp import plot

HERE = Path(__file__).parent
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#b0b0b0"


def example(page):
    """The variables that the first example of a page leaves."""
    text = (HERE.parent / page).read_text(encoding="utf-8")
    variables = {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], variables)
    return variables


def digits():
    return example("guides/plots.md")["figure"]


def stability():
    figure, ax = plt.subplots(figsize=(7, 3), layout="constrained")
    plot.stability(example("guides/stability.md")["found"], ax=ax)
    return figure


def ranking():
    found = example("guides/ranking.md")["found"]
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
    plot.ranking(found, top=15, ax=left)
    plot.sensitivity(found, top=15, ax=right)
    return figure


def curves():
    page = example("start/choosing.md")
    X, embeddings = page["X"], page["embeddings"]
    results = {name: dx.coranking(X, Y) for name, Y in embeddings.items()}
    figure, axes = plt.subplot_mosaic("aa;bc", figsize=(8, 6), layout="constrained")
    plot.r_nx(results, ax=axes["a"])
    plot.coranking(results["pca"], ax=axes["b"]).set_title("Co-ranking matrix of PCA")
    distances = dx.distance_fidelity(X, embeddings["pca"])
    plot.shepard(distances, ax=axes["c"]).set_title("Shepard diagram of PCA")
    return figure


def methods():
    X, position = make_swiss_roll(1500, random_state=0)
    figure = plt.figure(figsize=(10, 2.3), layout="constrained")
    ax = figure.add_subplot(1, 5, 1, projection="3d", title="Data", elev=12, azim=-75)
    ax.scatter(*X.T, c=position, s=3)
    ax.set_box_aspect(None, zoom=1.4)
    ax.set_axis_off()
    for column, name in enumerate(["pca", "isomap", "laplacian_eigenmaps", "softrank"], start=2):
        ax = figure.add_subplot(1, 5, column, title=name, xticks=[], yticks=[])
        ax.scatter(*dx.embed(X, name).embedding.T, c=position, s=3)
    return figure


def neighbours():
    angle = np.linspace(-2.2, 2.5, 26)
    X = np.column_stack([1.6 * np.cos(angle), np.sin(angle)])
    Y = X * [1, 0]
    query, k = 19, 6
    in_data, in_map = (
        set(dx.kernels.nearest_neighbours(points, k=k).indices[query].tolist()) for points in (X, Y)
    )
    kinds = [
        ("the point", {query}, "black", "*", 220),
        ("kept neighbours", in_data & in_map, GREEN, "o", 60),
        ("false neighbours", in_map - in_data, ORANGE, "^", 70),
        ("missing neighbours", in_data - in_map, BLUE, "s", 55),
    ]
    figure, axes = plt.subplots(1, 2, figsize=(8, 2.7), sharex=True, layout="constrained")
    for ax, points, title in zip(axes, (X, Y), ("Data", "Embedding: x alone"), strict=True):
        ax.scatter(*points.T, color=GREY, s=14)
        for label, rows, colour, marker, size in kinds:
            ax.scatter(*points[list(rows)].T, color=colour, marker=marker, s=size, label=label)
        ax.set(title=title, xticks=[], yticks=[], ylim=(-1.2, 1.2), aspect="equal")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def near_ties():
    estimates, bound = np.array([1, 2.4, 4, 4.35, 6, 7.6, 7.85, 8.15]), 0.3
    gaps = np.abs(estimates[:, None] - estimates)
    is_near_tie = (gaps < 3 * bound).sum(axis=1) > 1
    heights = np.array([0, 0, 0, 1, 0, 0, 1, 2])
    figure, ax = plt.subplots(figsize=(8, 1.9), layout="constrained")
    for chosen, colour, marker, label in [
        (~is_near_tie, BLUE, "o", "ordered by the estimate"),
        (is_near_tie, ORANGE, "s", "near-ties: re-ranked by the reference distance"),
    ]:
        x, y = estimates[chosen], heights[chosen]
        ax.errorbar(x, y, xerr=bound, fmt=marker, color=colour, capsize=4, label=label)
    ax.set(xticks=[], yticks=[], ylim=(-0.8, 3.2))
    ax.set_xlabel("Estimates for one query row, each with its error bound")
    ax.spines[["left", "right", "top"]].set_visible(False)
    ax.legend(loc="upper left", frameon=False)
    return figure


def save(figure, name):
    """With a palette, which makes the file about a third of the size."""
    buffer = io.BytesIO()
    figure.savefig(buffer, dpi=110)
    image = Image.open(buffer).convert("RGB")
    image = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=5, dither=Image.Dither.NONE)
    image.save(HERE / f"{name}.png", optimize=True)


if __name__ == "__main__":
    plt.switch_backend("agg")
    for draw in digits, stability, ranking, curves, methods, neighbours, near_ties:
        save(draw(), draw.__name__)
