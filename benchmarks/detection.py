"""How well the default verdict finds single outliers, beside the usual rules.

    python -m benchmarks.detection [--data FOLDER] [--tiny]

The folder holds `paleo/`, whose source docs/detection.md names.
Without it, only the synthetic cases run.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import f1_score
from sklearn.neighbors import LocalOutlierFactor

import sweepengine as se
from benchmarks.events.peers import SIGMA_CLIP, sigma_clip
from sweepengine.arrays import Bools, Floats
from sweepengine.readers import ReadOptions, find_sources

Column = dict[str, str]  # a cell of text per rule
Planted = tuple[Floats, Bools]  # values, and which of them were planted

OURS = "**sweepengine**"
VALUES = 'sweepengine, `rule="values"`'
CLASSIC = "noise of the best-silhouette DBSCAN cell"
SHORTEST_RECORD = 50


def beyond_three_sigma(values: Floats) -> Bools:
    return np.asarray(np.abs(values - values.mean()) > 3 * values.std())


def beyond_mads(values: Floats) -> Bools:
    deviations = np.abs(values - np.median(values))
    return np.asarray(deviations > 3.5 * 1.4826 * np.median(deviations))


def local_outlier_factor(values: Floats) -> Bools:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Duplicate values")
        return np.asarray(LocalOutlierFactor().fit_predict(values[:, None]) == -1)


def isolation_forest(values: Floats) -> Bools:
    forest = IsolationForest(n_estimators=30, random_state=0)
    return np.asarray(forest.fit_predict(values[:, None]) == -1)


PEER_RULES: dict[str, Callable[[Floats], Bools]] = {
    SIGMA_CLIP: lambda values: sigma_clip(values) > 1,
    "beyond 3σ": beyond_three_sigma,
    "beyond 3.5 scaled MADs": beyond_mads,
    "Local Outlier Factor": local_outlier_factor,
    "Isolation Forest, 30 trees": isolation_forest,
}


def flags_by_rule(many: Iterable[Floats]) -> dict[str, list[Bools]]:
    """Each rule's verdict on each one-feature series."""
    named = {f"s{number}": values for number, values in enumerate(many)}
    result = se.sweep(named, se.DBSCANGrid(), progress=False)
    points = [result.points(name) for name in named]
    return {
        OURS: [table["outlier"].to_numpy() for table in points],
        VALUES: [result.points(name, "values")["outlier"].to_numpy() for name in named],
        CLASSIC: [result.points(name, "noise")["outlier"].to_numpy() for name in named],
        **{rule: list(map(flags, named.values())) for rule, flags in PEER_RULES.items()},
    }


def share_of_series_flagged(many: list[Floats]) -> Column:
    return {
        rule: f"{np.mean([flags.any() for flags in verdicts]):.1%}"
        for rule, verdicts in flags_by_rule(many).items()
    }


def share_of_points_flagged(many: list[Floats]) -> Column:
    return {rule: f"{np.mean(verdicts):.1%}" for rule, verdicts in flags_by_rule(many).items()}


def mean_f1(cases: list[Planted]) -> Column:
    many, truths = zip(*cases, strict=True)
    return {
        rule: f"{np.mean(list(map(f1_score, truths, verdicts, strict=True))):.3f}"
        for rule, verdicts in flags_by_rule(many).items()
    }


def with_spikes(values: Floats, rng: np.random.Generator) -> Planted:
    """1% of the points replaced by values 4–10σ from the mean, either side."""
    count = max(1, round(len(values) / 100))
    truth = rng.permutation(len(values)) < count
    spiked = values.copy()
    sizes = rng.uniform(4, 10, count) * rng.choice([-1, 1], count)
    spiked[truth] = values.mean() + values.std() * sizes
    return spiked, truth


def between_two_regimes(rng: np.random.Generator) -> Planted:
    values = np.r_[rng.uniform(-4, 4, 5), rng.normal(rng.choice([-10, 10], 1000))]
    return values, np.arange(len(values)) < 5


def synthetic_columns(repeats: int, rng: np.random.Generator) -> dict[str, Column]:
    def gaussian(count: int) -> list[Floats]:
        return [rng.normal(size=n) for n in rng.integers(200, 2001, count)]

    return {
        "clean": share_of_series_flagged(gaussian(10 * repeats)),
        "Gaussian spikes": mean_f1([with_spikes(values, rng) for values in gaussian(repeats)]),
        "two regimes": mean_f1([between_two_regimes(rng) for _ in range(repeats)]),
    }


def shape_columns(repeats: int, rng: np.random.Generator) -> dict[str, Column]:
    size = (repeats, 2000)
    shapes = {
        "lognormal": rng.lognormal(size=size),
        "exponential": rng.exponential(size=size),
        "t3": rng.standard_t(3, size),
        "Cauchy": rng.standard_cauchy(size),
        "rounded to 1σ": rng.normal(size=size).round(),
        "90% zeros": rng.exponential(size=size) * (rng.random(size) < 0.1),
    }
    return {name: share_of_points_flagged(list(many)) for name, many in shapes.items()}


def paleo_records(folder: Path) -> list[Floats]:
    sources = find_sources(folder / "paleo", ReadOptions())
    columns = [series.values[:, 0] for source in sources for series in source.read().series]
    records = [values[np.isfinite(values)] for values in columns]
    return [values for values in records if len(values) >= SHORTEST_RECORD and np.ptp(values) > 0]


def count_runs(flags: Bools) -> int:
    return int((np.diff(flags.astype(int), prepend=0) == 1).sum())


def print_table(title: str, columns: dict[str, Column]) -> None:
    rules = next(iter(columns.values()))
    rows = [["rule", *columns], ["---"] * (len(columns) + 1)]
    rows += [[rule, *(column[rule] for column in columns.values())] for rule in rules]
    print(f"### {title}\n", *(f"| {' | '.join(row)} |" for row in rows), "", sep="\n", flush=True)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Compare the default verdict with other rules.")
    parser.add_argument("--data", type=Path, help="folder of the public data sets")
    parser.add_argument("--tiny", action="store_true", help="a few series of each case")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    folder, rng = arguments.data, np.random.default_rng(arguments.seed)
    repeats, limit = (1, 1) if arguments.tiny else (50, None)

    columns = synthetic_columns(repeats, rng)
    if folder:
        records = paleo_records(folder)[:limit] * max(1, repeats // 5)
        columns["paleo spikes"] = mean_f1([with_spikes(values, rng) for values in records])
    print_table("One feature", columns)
    print_table("Points flagged in other shapes", shape_columns(max(1, repeats // 5), rng))


if __name__ == "__main__":
    main()
