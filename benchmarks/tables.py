"""The outlier score of tables beside scikit-learn's detectors, and on generated tables."""

import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import scale

from sweepengine.arrays import Array, Bools, Floats
from sweepengine.methods.outliers.table_score import table_scores

Random = np.random.Generator
SHAPES = [(12, 3), (30, 4), (100, 2), (100, 32), (300, 4), (2000, 2), (2000, 8), (1000, 32)]
DETECTORS: dict[str, Callable[[Floats], Floats]] = {
    "sweepengine": table_scores,
    "Isolation Forest": lambda X: -IsolationForest(random_state=0).fit(X).score_samples(X),
    "LOF": lambda X: -LocalOutlierFactor().fit(scale(X)).negative_outlier_factor_,
    "5th neighbour": lambda X: NearestNeighbors().fit(scale(X)).kneighbors()[0][:, -1],
}


def blobs(rng: Random, n: int, width: int, uneven: bool = False) -> Floats:
    k = int(rng.integers(2, min(max(n // 20, 3), 9)))
    shares = rng.uniform(1, 4, k) if uneven else np.ones(k)
    sizes = np.maximum(n * shares / shares.sum(), 1).astype(int)
    deviations = rng.uniform(0.5, 2, k) if uneven else 1.0
    seed = int(rng.integers(2**31))
    return np.asarray(make_blobs(sizes, width, cluster_std=deviations, random_state=seed)[0])


def mixed(rng: Random, n: int, width: int) -> Floats:
    """Columns as in a table of customers: amounts, counts, categories and measurements."""
    kinds: list[Callable[[], Array]] = [
        lambda: rng.lognormal(size=n),
        lambda: rng.poisson(rng.uniform(0.3, 8), n),
        lambda: rng.random(n) < rng.uniform(0.03, 0.5),
        lambda: rng.normal(40, 10, n).round(),
        lambda: rng.exponential(size=n) * (rng.random(n) < 0.3),
    ]
    return np.column_stack([kinds[column % 5]() for column in range(width)]).astype(float)


CLEAN: dict[str, Callable[[Random, int, int], Floats]] = {
    "Gaussian": lambda rng, n, d: rng.normal(size=(n, d)),
    "correlated": lambda rng, n, d: rng.normal(size=(n, 1)) * 3 + rng.normal(size=(n, d)),
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "lognormal": lambda rng, n, d: rng.lognormal(size=(n, d)),
    "exponential": lambda rng, n, d: rng.exponential(size=(n, d)),
    "Student's t, 5": lambda rng, n, d: rng.standard_t(5, (n, d)),
    "correlated lognormal": lambda rng, n, d: np.exp(rng.normal(size=(n, 1)) + rng.random((n, d))),
    "counts": lambda rng, n, d: rng.poisson(2, (n, d)).astype(float),
    "mixed": mixed,
    "blobs": blobs,
    "uneven blobs": lambda rng, n, d: blobs(rng, n, d, uneven=True),
}


def planted(rng: Random, kind: str, n: int, width: int) -> tuple[Floats, Bools]:
    """A table with faults of one kind, and which rows have them."""
    table = rng.normal(size=(n, width))
    share = int(kind.partition("%")[0]) / 100 if "%" in kind else 0
    rows = np.arange(max(int(share * n), 1))
    wild = rng.uniform(8, 20, (len(rows), width))
    if kind == "one value of 8σ":
        table[0, 0] = 8
    elif kind == "wild value, row incomplete":
        table[0, :2] = 50, np.nan
    elif kind == "wild value among blobs":
        table = blobs(rng, n, width)
        table[0, 0] = 60
    elif kind.endswith("broken correlation"):
        table = table[:, :1] + 0.1 * rng.normal(size=table.shape)
        table[rows] = rng.normal(0, 0.1, wild.shape)
        table[rows, :2] += 2, -2
    elif kind.endswith("in one feature"):
        table[rows, 0] = wild[:, 0]
    elif kind.endswith("in any feature"):
        table[rows, rng.integers(width, size=len(rows))] = wild[:, 0]
    elif kind.endswith("in all features"):
        table[rows] = wild * rng.choice([-1, 1], wild.shape)
    else:
        table[rows] = -999
    return table, np.arange(len(table)) < len(rows)


FAULTS = ["one value of 8σ", "wild value, row incomplete", "wild value among blobs"]
FAULTS += ["broken correlation", "2% with one broken correlation", "6% in one feature"]
FAULTS += ["20% in one feature", "20% in any feature", "20% in all features", "20% at −999"]


def f1(table: Floats, truth: Bools) -> float:
    flagged = table_scores(table) > 1
    return float(2 * flagged[truth].sum() / (flagged.sum() + truth.sum()))


def show(*cells: object) -> None:
    print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells), "|")


def compare(folder: Path) -> None:
    show("ROC AUC", *DETECTORS)
    found = []
    for path in sorted(folder.glob("*.npz")):
        data = np.load(path)
        table = data["X"].astype(float)
        found.append([roc_auc_score(data["y"], score(table)) for score in DETECTORS.values()])
        show(path.stem, *found[-1])
    show("mean", *np.mean(found, axis=0))


@click.command(help=__doc__)
@click.option("--data", type=Path, help="A folder with tables/*.npz (X, and y = 1 for an outlier).")
@click.option("--tables", default=100, help="Generated tables of each kind and shape.")
@click.option("--longest", default=1_000_000, help="Rows of the largest timed table.")
@click.option("--seed", default=0)
def main(data: Path | None, tables: int, longest: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    if data:
        compare(data / "tables")
    shapes = [f"{n} × {width}" for n, width in SHAPES]
    show("clean tables with a flag", *shapes)
    for name, draw in CLEAN.items():
        flags = [[table_scores(draw(rng, *s)).max() > 1 for _ in range(tables)] for s in SHAPES]
        show(name, *(f"{np.mean(one):.0%}" for one in flags))
    show("F1", *shapes)
    for kind in FAULTS:
        scores = [[f1(*planted(rng, kind, *s)) for _ in range(tables // 2 + 1)] for s in SHAPES]
        show(kind, *(f"{np.mean(one):.2f}" for one in scores))
    for n, width in [(300, 4), (2000, 8), (longest // 10, 8), (longest, 8)]:
        table, repeats, start = rng.normal(size=(n, width)), 20_000 // n + 1, time.process_time()
        for _ in range(repeats):
            table_scores(table)
        print(f"{n:,} × {width}: {1e3 * (time.process_time() - start) / repeats:.1f} ms of CPU")


if __name__ == "__main__":
    main()
