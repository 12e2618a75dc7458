"""How well the default sweep chooses a clustering, beside peers. None is told how many there are.

    python -m benchmarks.selection [DIRECTORY ...]

Each DIRECTORY holds labelled sets as .npz files, with `X` and `truth` (a row per accepted
partition). scikit-learn's bundled tables and generated sets are always measured.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from fast_plscan import PLSCAN
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

import sweepengine as se
from benchmarks.selection_sets import (
    LabelledSet,
    add_outliers,
    generate_sets,
    load_bundled_sets,
    load_public_sets,
    make_regimes,
    make_unclustered_points,
)
from sweepengine.arrays import Array, Floats

type Clusterer = Callable[[Floats], Array]
type Rows = Iterator[tuple[str, pd.Series]]

_HELD_OUT_SEED = 7  # not among those on which the weights and settings were chosen
_PEER_KS = (*range(2, 11), 12, 15, 20, 25, 30, 40, 50)
_UNCLUSTERED_KINDS = (
    ("gaussian", "uniform", "lognormal", "rounded"),
    ("correlated", "correlated lognormal", "heavy-tailed"),
)


def _fit_kmeans_by_silhouette(points: Floats, max_k: int = _PEER_KS[-1]) -> Array:
    ks = [k for k in _PEER_KS if k <= min(max_k, len(np.unique(points, axis=0)) - 1)]
    fits = [KMeans(k, n_init=3, random_state=0).fit_predict(points) for k in ks]
    sample = min(len(points), 1000)
    scores = [silhouette_score(points, fit, sample_size=sample, random_state=0) for fit in fits]
    return np.asarray(fits[int(np.argmax(scores))])


def _fit_mixture_by_bic(points: Floats) -> Array:
    ks = [k for k in (1, *_PEER_KS) if k < len(points) / 5]
    fits = [GaussianMixture(k, random_state=0).fit(points) for k in ks]
    return np.asarray(min(fits, key=lambda fit: fit.bic(points)).predict(points))


PEERS: dict[str, Clusterer] = {
    "HDBSCAN": lambda points: HDBSCAN(min_cluster_size=10, copy=True).fit_predict(points),
    "PLSCAN": lambda points: PLSCAN().fit_predict(points),
    "k-means, k to 10": lambda points: _fit_kmeans_by_silhouette(points, 10),
    "k-means, k to 50": _fit_kmeans_by_silhouette,
    "mixture by BIC": _fit_mixture_by_bic,
}


def sweep_tables(tables: Sequence[Floats]) -> se.Result:
    named = {str(index): table for index, table in enumerate(tables)}
    return se.sweep(named, windows=(), progress=False)


def label_tables(tables: Sequence[Floats], peers: dict[str, Clusterer]) -> dict[str, list[Array]]:
    """Return each method's labels for each table. All get the same standardised points."""
    result = sweep_tables(tables)
    labels = {
        criterion: [result.labels(str(index), criterion=criterion) for index in range(len(tables))]
        for criterion in ("auto", "silhouette")
    }
    with warnings.catch_warnings(action="ignore"):
        for name, peer in peers.items():
            labels[name] = [peer(scale(table.reshape(len(table), -1))) for table in tables]
    return labels


def measure_ari(sets: Sequence[LabelledSet], peers: dict[str, Clusterer]) -> pd.DataFrame:
    """Return sets × methods: the adjusted Rand index."""
    scores = {
        name: list(map(LabelledSet.compute_ari, sets, labels, strict=True))
        for name, labels in label_tables([labelled.points for labelled in sets], peers).items()
    }
    return pd.DataFrame(scores, [labelled.name for labelled in sets])


def measure_count_accuracy(
    tables: Sequence[Floats], expected_counts: Sequence[int], peers: dict[str, Clusterer]
) -> pd.Series:
    labels_by_method = label_tables(tables, peers)
    counts = {name: list(map(_count_clusters, labels)) for name, labels in labels_by_method.items()}
    return pd.DataFrame(counts).eq(expected_counts, axis=0).mean()


def measure_outlier_robustness(
    tables: Sequence[Floats], seed: int, peers: dict[str, Clusterer]
) -> pd.Series:
    """Return the fraction of tables that keep their cluster count, and an index of at least 0.9."""
    random = np.random.default_rng(seed)
    before = label_tables(tables, peers)
    after = label_tables([add_outliers(random, table) for table in tables], peers)

    def is_unchanged(old: Array, new: Array) -> bool:
        new = new[: len(old)]
        has_same_count = _count_clusters(old) == _count_clusters(new)
        return bool(has_same_count and adjusted_rand_score(old, new) >= 0.9)

    return pd.Series(
        {
            name: np.mean(list(map(is_unchanged, before[name], after[name], strict=True)))
            for name in before
        }
    )


def measure_real_sets(directories: Sequence[Path], peers: dict[str, Clusterer]) -> Rows:
    for directory in directories:
        scores = measure_ari(list(load_public_sets(directory)), peers)
        yield f"adjusted Rand index, {len(scores)} sets of {directory.name}", scores.mean()
    for name, row in measure_ari(list(load_bundled_sets()), peers).iterrows():
        yield f"adjusted Rand index, scikit-learn's {name}", row


def measure_generated_sets(repeats: int, seed: int, peers: dict[str, Clusterer]) -> Rows:
    random, sets = np.random.default_rng(seed), list(generate_sets(seed, repeats))
    yield f"adjusted Rand index, {len(sets)} generated sets", measure_ari(sets, peers).mean()
    for kinds in _UNCLUSTERED_KINDS:
        tables = [
            make_unclustered_points(random, kind, int(random.integers(100, 800)), feature_count)
            for kind in kinds
            for feature_count in [*range(1, 9)] * repeats
        ]
        accuracy = measure_count_accuracy(tables, [1] * len(tables), peers)
        yield f"one cluster, {len(tables)} {', '.join(kinds)} sets", accuracy
    counts = [2, 3, 4, 5] * 4 * repeats
    accuracy = measure_count_accuracy([make_regimes(random, n) for n in counts], counts, peers)
    yield f"correct count, {len(counts)} series of regimes", accuracy
    tables = [labelled.points for labelled in sets if "noise" not in labelled.name]
    robustness = measure_outlier_robustness(tables, seed, peers)
    yield f"unchanged by outliers, {len(tables)} sets", robustness
    for feature_count, walk_count in ((1, 100 * repeats), (2, 25 * repeats)):
        lengths = np.geomspace(100, 10_000 if feature_count == 1 else 1000, walk_count).astype(int)
        walks = [random.normal(size=(length, feature_count)).cumsum(axis=0) for length in lengths]
        clear = pd.Series({"auto": (sweep_tables(walks).best().structure == "clear").mean()})
        yield f"clear structure, {walk_count} random walks of {feature_count} feature(s)", clear


def _count_clusters(labels: Array) -> int:
    return len(np.unique(labels[labels >= 0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="*", type=Path, metavar="DIRECTORY")
    parser.add_argument("--repeats", type=int, default=2, help="of each kind of generated set")
    parser.add_argument("--seed", type=int, default=_HELD_OUT_SEED)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="all by default")
    arguments = parser.parse_args()
    peers = {name: PEERS[name] for name in arguments.peers}
    rows = dict(measure_real_sets(arguments.directories, peers))
    rows |= measure_generated_sets(arguments.repeats, arguments.seed, peers)
    print(pd.DataFrame(rows.values(), list(rows)).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
