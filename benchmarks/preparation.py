"""What `build_estimator`, swept preparations and `refine` give, and what they cost.

    python -m benchmarks.preparation DATA_DIRECTORY [--case NAME]

DATA_DIRECTORY holds nab/*.csv, and labelled sets in clusterings/ and uci/ as .npz files with `X`
and `truth` (a row per accepted partition).
"""

import argparse
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import sweepengine as se
from benchmarks.inputs import synthetic
from sweepengine.arrays import Array, Floats

type Rows = Iterator[tuple[str, str]]

_LABELLED_DIRECTORIES = ("clusterings", "uci")
_SPLIT_SEEDS = (0, 1, 2)
_TRANSFORMS = [None, "log", "rank"]


def measure_transfer(directory: Path) -> Rows:
    """Sweep a random half of each set, and fit `build_estimator` to the other half."""
    for name in _LABELLED_DIRECTORIES:
        tables, truths = _read_labelled_sets(directory / name)
        scores = [
            [_compute_ari(truths[key][:, rows], labels) for rows, labels in halves]
            for key, halves in _label_halves(tables)
        ]
        swept, refitted = np.mean(scores, axis=0)
        yield f"{name}: mean ARI, swept half and other half", f"{swept:.3f}, {refitted:.3f}"
    counts = np.array(
        [
            [len(np.unique(labels[labels >= 0])) for _, labels in halves]
            for _, halves in _label_halves(_read_nab(directory))
        ]
    )
    is_equal = counts[:, 0] == counts[:, 1]
    yield "nab: the same number of clusters", f"{is_equal.sum()} of {len(is_equal)} splits"


def measure_transforms(directory: Path) -> Rows:
    """Compare the winner across transforms with each transform's own winner."""
    for name in _LABELLED_DIRECTORIES:
        tables, truths = _read_labelled_sets(directory / name)
        result = _sweep(tables, transform=_TRANSFORMS)
        for label, variant in (("no transform", {"transform": None}), ("none, log and rank", {})):
            scores = [_compute_ari(truths[key], result.labels(key, **variant)) for key in tables]
            yield f"{name}: mean ARI, {label}", f"{np.mean(scores):.3f}"


def measure_refinement(directory: Path) -> Rows:
    """Compare `auto` with and without `refine`, on the series that have clusters."""
    result = _sweep(_read_nab(directory), refine=True)
    coarse, refined = result.best(refined=False), result.best()
    has_clusters = coarse["structure"].isin(["weak", "clear"])
    before, after = coarse["auto"][has_clusters], refined["auto"][has_clusters]
    yield f"nab: mean auto of {len(before)} series", f"{before.mean():.2f} to {after.mean():.2f}"
    index = (after - before).idxmax()
    yield "nab: the greatest gain", f"{before[index]:.2f} to {after[index]:.2f}"


def measure_time(directory: Path) -> Rows:
    """Time one run of several preparations against a run of each, and against the default run."""
    for shape in ((2000, 500, 1), (8, 2000, 8)):
        data = {name: values - values.min() + 1 for name, values in synthetic(*shape).items()}
        _time_sweep(dict([next(iter(data.items()))]), transform=_TRANSFORMS, refine=True)
        separate = [_time_sweep(data, transform=transform) for transform in _TRANSFORMS]
        together = _time_sweep(data, transform=_TRANSFORMS)
        subject = " × ".join(f"{size:,}" for size in shape)
        yield f"{subject}: 3 preparations / the default run", f"{together / separate[0]:.2f}"
        yield f"{subject}: 3 preparations / their 3 runs", f"{together / sum(separate):.2f}"
        refined = _time_sweep(data, refine=True)
        yield f"{subject}: refine / the default run", f"{refined / separate[0]:.2f}"


def _sweep(data: Mapping[str, Floats], **settings: Any) -> se.Result:
    return se.sweep(data, windows=(), progress=False, **settings)


def _time_sweep(data: Mapping[str, Floats], **settings: Any) -> float:
    """Return the CPU seconds of the fastest of three sweeps, with outliers and events."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        se.sweep(data, progress=False, **settings)
        seconds.append(time.process_time() - start)
    return min(seconds)


def _label_halves(tables: Mapping[str, Floats]) -> Iterator[tuple[str, list[tuple[Array, Array]]]]:
    """Yield each table's name with the rows and labels of its swept half and of the other half."""
    for seed in _SPLIT_SEEDS:
        random = np.random.default_rng(seed)
        halves = {
            name: list(map(np.sort, np.array_split(random.permutation(len(table)), 2)))
            for name, table in tables.items()
        }
        result = _sweep({name: tables[name][rows] for name, (rows, _) in halves.items()})
        for name in result.best(status="ok")["series"]:
            swept_rows, other_rows = halves[name]
            pipeline = result.build_estimator(name, sample_count=len(other_rows))
            other_labels = pipeline.fit_predict(tables[name][other_rows])
            yield name, [(swept_rows, result.labels(name)), (other_rows, other_labels)]


def _compute_ari(truth: Array, labels: Array) -> float:
    return max(float(adjusted_rand_score(partition, labels)) for partition in truth)


def _read_labelled_sets(directory: Path) -> tuple[dict[str, Floats], dict[str, Array]]:
    tables, truths = {}, {}
    for path in sorted(directory.glob("*.npz")):
        with np.load(path) as stored:
            tables[path.stem], truths[path.stem] = stored["X"].astype(np.float64), stored["truth"]
    return tables, truths


def _read_nab(directory: Path) -> dict[str, Floats]:
    paths = sorted(directory.glob("nab/*.csv"))
    return {path.stem: pd.read_csv(path)[["value"]].to_numpy(np.float64) for path in paths}


CASES: dict[str, Callable[[Path], Rows]] = {
    "transfer": measure_transfer,
    "transforms": measure_transforms,
    "refine": measure_refinement,
    "time": measure_time,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--case", choices=CASES, action="append", help="repeatable; default: all")
    arguments = parser.parse_args()
    for name in arguments.case or CASES:
        for measure, value in CASES[name](arguments.data_directory):
            print(f"| {measure} | {value} |", flush=True)


if __name__ == "__main__":
    main()
