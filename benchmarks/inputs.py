"""Seeded synthetic series. A longer list starts with the same series as a shorter one."""

import numpy as np

from sweepengine.arrays import Floats

Data = dict[str, Floats]


def name_of(series: int) -> str:
    return f"s{series:06d}"


def signals(n_series: int, n_points: int) -> Floats:
    """Series × points: noise on a wave, with a spike in about one point of a hundred."""
    values = np.empty((n_series, n_points))
    rng, rows = np.random.default_rng(n_points), np.arange(n_points)
    for series in values:
        series[:] = rng.uniform(0, 3) * np.sin(rows / rng.uniform(2, 30))
        series += rng.normal(size=n_points)
        spikes = rng.integers(n_points, size=n_points // 100 + 1)
        series[spikes] += rng.normal(0, 8, len(spikes))
    return values


def blobs(n_points: int, n_features: int, seed: int) -> Floats:
    """Five Gaussian clusters of unequal spread, with 2% of the points scattered among them."""
    rng = np.random.default_rng([n_points, n_features, seed])
    centers, spreads = rng.uniform(-10, 10, (5, n_features)), rng.uniform(0.5, 1.5, (5, 1))
    cluster = rng.integers(5, size=n_points)
    points = centers[cluster] + spreads[cluster] * rng.normal(size=(n_points, n_features))
    points[: n_points // 50] = rng.uniform(-12, 12, (n_points // 50, n_features))
    return rng.permutation(points)


def synthetic(n_series: int, n_points: int, n_features: int = 1) -> Data:
    """Named series: signals for one feature, blobs for several."""
    if n_features == 1:
        return {name_of(s): values for s, values in enumerate(signals(n_series, n_points))}
    return {name_of(s): blobs(n_points, n_features, s) for s in range(n_series)}


def standardized(values: Floats) -> Floats:
    points = values.reshape(len(values), -1)
    return np.ascontiguousarray((points - points.mean(axis=0)) / points.std(axis=0))
