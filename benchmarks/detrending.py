"""How well `auto` uncovers spikes under a trend and a season, and what each kind costs."""

import time
from collections import defaultdict
from pathlib import Path

import click
import numpy as np

from sweepengine.arrays import Bools, Floats
from sweepengine.methods.batch import Batch
from sweepengine.methods.outliers.score import outlier_scores
from sweepengine.methods.outliers.verdict import threshold
from sweepengine.methods.prepare.detrend import fit_trend

LENGTHS = [200, 500, 1000, 2000, 5000]
PERIODS = [5.3, 7, 12, 23.7, 24, 37.31, 50, 52.18, 100, 168, 365.25]


def wave(cycles: Floats) -> Floats:
    return np.sin(2 * np.pi * cycles)


def draw_time(n: int, rng: np.random.Generator) -> Floats:
    rows = np.arange(float(n))
    axes = [
        rows,
        rows[rng.random(n) > 0.15],
        np.delete(rows, np.s_[n // 3 : n // 2]),
        rows + rng.uniform(-0.3, 0.3, n),
        np.sort(rng.uniform(0, n, n)),
    ]
    return axes[rng.integers(len(axes))]


def draw_signal(at: Floats, n: int, rng: np.random.Generator) -> Floats:
    """A trend plus a season of four cycles or more, each with a standard deviation of 20."""
    x = at / n
    period = rng.choice([period for period in PERIODS if 4 * period <= n])
    cycles = at / period + rng.random()
    trends = [x, (x - 0.3) ** 2, np.exp(4 * x), np.tanh(15 * (x - 0.5)), np.sin(9 * x + 1)]
    trends += [np.abs(x - 0.6), x / 2 + (x > 0.37) - (x > 0.8)]
    seasons = [wave(cycles), 0.4 * wave(cycles) + wave(2 * cycles + 0.1), cycles % 1]
    seasons += [1.0 * (cycles % 1 < 0.4), np.abs(cycles % 1 - 0.5), wave(cycles).clip(0)]
    seasons += [np.exp(8 * wave(cycles)), wave(cycles) * (1 + 2 * x)]
    seasons += [wave(cycles) + 0.7 * wave(cycles / 2.71)]
    if 21 * period <= n:
        seasons += [wave(cycles) + 0.6 * wave(cycles / 7)]
        seasons += [(1 + wave(cycles - 0.25)) * np.where(cycles % 7 < 5, 1, 0.4)]
    trend, season = trends[rng.integers(len(trends))], seasons[rng.integers(len(seasons))]
    return np.asarray(20 * trend / trend.std() + 20 * season / season.std())


def flags_of(residual: Floats) -> Bools:
    points = (residual[:, None] - residual.mean()) / residual.std()
    return outlier_scores(Batch.of([points])) > threshold()


def trial(n: int, rng: np.random.Generator) -> list[float]:
    """F1 and whether the clean series has a flag: after `auto`, then with the true signal gone."""
    at = draw_time(n, rng)
    signal, noise, spikes = draw_signal(at, n, rng), rng.normal(size=len(at)), np.zeros(len(at))
    planted = rng.choice(len(at), max(len(at) // 100, 3), replace=False)
    spikes[planted] = rng.uniform(6, 10, len(planted)) * rng.choice([-1, 1], len(planted))
    series = np.column_stack([signal + noise + spikes, signal + noise])
    figures = []
    for trend in (fit_trend(series, at, "auto"), signal[:, None]):
        spiked, clean = map(flags_of, (series - trend).T)
        figures += [2 * spiked[planted].sum() / (spiked.sum() + len(planted)), float(clean.any())]
    return figures


def seconds_per_series(kind: str, n: int, rng: np.random.Generator) -> float:
    rows = np.arange(n)
    values = (rng.normal(size=n) + 50 * rows / n + 20 * wave(rows / 37.31))[:, None]
    fit_trend(values[:500], rows[:500], kind)
    repeats, start = max(20_000 // n, 1), time.process_time()
    for _ in range(repeats):
        fit_trend(values, rows, kind)
    return (time.process_time() - start) / repeats


@click.command(help=__doc__)
@click.option("--series", default=200, help="Series of each length.")
@click.option("--longest", default=1_000_000, help="Points in the longest timed series.")
@click.option(
    "--data", type=Path, help="A folder with events/*/*.npz (`value`), to time `auto` on."
)
def main(series: int, longest: int, data: Path | None) -> None:
    rng = np.random.default_rng(2024)
    trials = defaultdict(list)
    for n in LENGTHS * series:
        trials[n].append(trial(n, rng))
    print("points: F1, clean series flagged; the same with the true signal removed")
    for n, figures in trials.items():
        print(n, np.mean(figures, axis=0).round(3))
    lengths = [500, longest // 10, longest]
    print("ms per series of", lengths)
    for kind in ("linear", "savgol", "median", "auto", "emd"):
        print(kind, [round(1e3 * seconds_per_series(kind, n, rng), 3) for n in lengths])
    if data:
        real = [np.load(path)["value"].astype(float) for path in data.glob("events/*/*.npz")]
        start = time.process_time()
        for values in real:
            fit_trend(values[:, None], None, "auto")
        seconds = (time.process_time() - start) / sum(map(len, real))
        print(f"auto on {len(real)} real series: {1e6 * seconds:.1f} µs a point")


if __name__ == "__main__":
    main()
