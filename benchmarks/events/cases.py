"""Synthetic series with noise of deviation 1: healthy ones, and ones with something planted."""

import numpy as np

from sweepengine.arrays import Bools, Floats

Planted = tuple[Floats, Bools]  # values, and which of them were planted

HEALTHY = ("Gaussian", "cycle", "random walk", "lognormal", "counts")
INCIDENTS = ("outage", "3σ shift", "stuck", "3× noise", "odd shape")


def cycle(n: int, rng: np.random.Generator) -> Floats:
    """A daily cycle of 3 to 10σ, read every 5 to 60 minutes."""
    period, phase = rng.choice([24, 48, 96, 144, 288]), rng.uniform(0, 2 * np.pi)
    return np.asarray(rng.uniform(3, 10) * np.sin(2 * np.pi * np.arange(n) / period + phase))


def healthy(kind: str, n: int, rng: np.random.Generator) -> Floats:
    noise = rng.normal(size=n)
    return {
        "Gaussian": noise,
        "cycle": noise + cycle(n, rng),
        "random walk": noise.cumsum(),
        "lognormal": np.exp(noise),
        "counts": rng.poisson(rng.choice([0.5, 3, 30]), n).astype(float),
    }[kind]


def with_incident(kind: str, cyclic: bool, rng: np.random.Generator, n: int = 2500) -> Planted:
    """One incident of 40 to 500 points, which in a tenth of the series is at the very end."""
    length = round(np.exp(rng.uniform(np.log(40), np.log(500))))
    start = n - length if rng.random() < 0.1 else rng.integers(1, n - length)
    truth = (np.arange(n) >= start) & (np.arange(n) < start + length)
    noise = rng.normal(size=n)
    values = 50 + noise + cyclic * cycle(n, rng)
    faulty = {
        "outage": 0.1 * noise,
        "3σ shift": values + rng.choice([-3, 3]),
        "stuck": np.full(n, values[start]),
        "3× noise": values + 2 * noise,
        "odd shape": 50 + noise + 4 * np.sin(np.arange(n) / 3),
    }
    return np.where(truth, faulty[kind], values), truth


def spikes_on_trend_and_cycle(rng: np.random.Generator) -> Planted:
    """Five spikes of 8σ, one of them the last point."""
    n = int(rng.integers(500, 2501))
    truth = np.append(rng.permutation(n - 1) < 4, True)
    values = rng.uniform(0, 0.1) * np.arange(n) + cycle(n, rng) + rng.normal(size=n)
    return values + truth * rng.choice([-8, 8], n), truth
