"""How good k-means' partitions of several features are, beside scikit-learn's."""

from collections.abc import Iterator
from itertools import product

import numpy as np

import sweepengine as se
from benchmarks import rivals
from benchmarks.bench import Bench
from benchmarks.inputs import blobs
from benchmarks.speed import checks
from benchmarks.table import Row
from sweepengine.arrays import Floats

_SAME = 1e-9
_FIRST_SEED = 100


def inertia(bench: Bench) -> Iterator[Row]:
    """Our inertia over scikit-learn's at ten restarts each, for k = 2…10 on varied tables."""
    cases = product(*bench.sized(((200, 2000), (2, 3, 8, 64), range(3)), ((40,), (2,), range(1))))
    tables = [table for n, width, seed in cases for table in _tables(n, width, _FIRST_SEED + seed)]
    _, result = bench.sweep(dict(enumerate(tables)), se.KMeansGrid(range(2, 11)))
    found = []
    for name, k in product(result.series, bench.sized(range(2, 11), range(2, 3))):
        points = result.prepared(name)
        both = result.labels(name, k=k), rivals.loop_labels("kmeans", points, {"k": k})
        found.append(checks.inertia(points, both[0]) / checks.inertia(points, both[1]))
    ratios = np.array(found)
    for work, ratio in (("on average", ratios.mean()), ("at worst", ratios.max())):
        yield Row(f"inertia in {len(ratios):,} cells, {work}", f"{ratio:.4f} of scikit-learn's")
    for side, cells in (("below", ratios < 1 - _SAME), ("above", ratios > 1 + _SAME)):
        yield Row(f"cells {side} scikit-learn's", f"{cells.mean():.1%}")


def _tables(n_points: int, n_features: int, seed: int) -> list[Floats]:
    """Blobs, clusters of very unequal sizes, noise, heavy tails, and rounded values."""
    rng, shape = np.random.default_rng([n_points, n_features, seed]), (n_points, n_features)
    centers = rng.normal(0, 5, (8, n_features))[rng.geometric(0.4, n_points) % 8]
    clustered, noise = blobs(n_points, n_features, seed), rng.normal(size=shape)
    return [clustered, centers + noise, noise, rng.standard_t(2, shape), noise.round()]
