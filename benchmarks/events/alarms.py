"""The alarms on labelled real series: event F1, false events, ranking, stability and ablation."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

import sweepengine as se
from benchmarks.detection import OURS, Column
from benchmarks.events.peers import SIGMA_CLIP, sigma_clip
from benchmarks.events.vus import vus_pr
from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.methods.outliers import constants
from sweepengine.query.outliers.evaluation import compute_event_scores

type Tables = Iterator[tuple[str, dict[str, Column]]]

_MIN_PREFIX, _MAX_PREFIX, _PREFIX_MARGIN = 1000, 20_000, 50
_SEASONAL = "sweepengine.methods.outliers.evidence.estimate_seasonal"
_ABLATIONS: dict[str, dict[str, Any]] = {
    "all stages": {},
    "no seasonal median": {_SEASONAL: lambda channel: np.zeros(len(channel.values))},
    "no discords": {"WINDOW_WIDTHS": (10**9,)},
    "nearest segment only": {"FAR_NEIGHBOR_WEIGHT": 0.0},
    "no window padding": {"WINDOW_PADDING": 0},
    "no outlier score in the discords": {"POINT_WEIGHT": 0.0},
    "no level scan": {"CHANGE_FACTORS": (1e12, constants.CHANGE_FACTORS[1])},
    "no variance scan": {"CHANGE_FACTORS": (constants.CHANGE_FACTORS[0], 1e12)},
    "no stuck values": {"MIN_FLAT_LENGTH": 10**9},
    "no relations": {"MIN_CORRELATION": 2.0},
    "no block maxima": {"MAX_BLOCK_RATIO": 0.0},
}


class Case(NamedTuple):
    group: str  # "events", "servers", "pumps", or "prefixes" of the first that have no incident
    values: Floats  # rows × features
    truth: Bools
    window: int
    is_held_out: bool


def load_cases(directory: Path, max_length: int) -> list[Case]:
    """Every third file was held out while the detector was tuned."""
    cases = []
    for pattern in ("events/*/*.npz", "machines/*.npz"):
        for index, path in enumerate(sorted(directory.glob(pattern))):
            with np.load(path) as file:
                values, truth, window = file["value"], file["truth"] > 0, int(file["window"])
            group = "events" if values.ndim == 1 else "pumps" if "skab" in path.name else "servers"
            case = Case(group, values.reshape(len(values), -1), truth, window, index % 3 == 2)
            if len(values) > max_length:
                continue
            cases.append(case)
            count = min(int(truth.argmax()) - _PREFIX_MARGIN, _MAX_PREFIX)
            if group == "events" and count >= _MIN_PREFIX and np.ptp(values[:count]):
                cases.append(
                    Case("prefixes", case.values[:count], truth[:count], 0, index % 3 == 2)
                )
    return cases


def find_runs(flags: Bools) -> Int64s:
    """Return runs × (first row, last row)."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    edges[:, 1] -= 1
    return edges


def sweep_tables(tables: list[Array]) -> se.Result:
    frames = {
        f"s{index}": pd.DataFrame(values, pd.Index(np.arange(len(values)), name="time"))
        for index, values in enumerate(tables)
    }
    return se.sweep({k: v.add_prefix("x") for k, v in frames.items()}, [], progress=False)


def measure_sweep(cases: list[Case]) -> Iterator[dict[str, float]]:
    result = sweep_tables([case.values for case in cases])
    for index, case in enumerate(cases):
        name = f"s{index}"
        if not case.truth.any():
            yield {"with an event": not result.events(name).empty}
            continue
        incidents = pd.DataFrame(find_runs(case.truth), columns=["first_row", "last_row"])
        scores = result.evaluate_events(incidents.assign(series=name), series=name, sensitivity=1)
        ranking = vus_pr(case.truth, result.points(name)["event_score"].to_numpy(), case.window)
        f1, false_count = scores.iloc[0][["f1", "false_event_count"]]
        yield {"F1": f1, "false events": false_count, "VUS-PR": ranking}


def measure_sigma_clip(cases: list[Case]) -> Iterator[dict[str, float]]:
    for case in cases:
        per_feature = [sigma_clip(column.astype(float)) for column in case.values.T]
        scores = np.asarray(np.stack(per_feature).max(axis=0), np.float64)
        if not case.truth.any():
            yield {"with an event": bool((scores > 1).any())}
            continue
        events = compute_event_scores(case.truth, find_runs(scores > 1))
        ranking = vus_pr(case.truth, scores, case.window)
        yield {"F1": events.f1, "false events": events.false_event_count, "VUS-PR": ranking}


def tabulate_means(rows: dict[str, pd.DataFrame]) -> dict[str, Column]:
    means = pd.DataFrame(
        {name: frame.groupby("group").mean().stack().dropna() for name, frame in rows.items()}
    )
    return {" ".join(key): row.map("{:.3f}".format).to_dict() for key, row in means.iterrows()}


def measure_cases(
    measure: Callable[[list[Case]], Iterator[dict[str, float]]], cases: list[Case]
) -> pd.DataFrame:
    return pd.DataFrame(measure(cases), dtype=float).assign(group=[case.group for case in cases])


def tabulate_alarms(directory: Path, max_length: int) -> Tables:
    cases, rows = load_cases(directory, max_length), {}
    for name, measure in ((OURS, measure_sweep), (SIGMA_CLIP, measure_sigma_clip)):
        rows[name] = frame = measure_cases(measure, cases)
        rows[f"{name}, held out"] = frame[[case.is_held_out for case in cases]]
    yield "Alarms on labelled series", tabulate_means(rows)


def tabulate_ablation(directory: Path, max_length: int) -> Tables:
    cases, rows = load_cases(directory, max_length), {}
    for name, replacements in _ABLATIONS.items():
        with ExitStack() as stack:
            for target, value in replacements.items():
                path = target if "." in target else f"{constants.__name__}.{target}"
                stack.enter_context(patch(path, value))
            rows[name] = measure_cases(measure_sweep, cases)
    yield "Alarms without each stage", tabulate_means(rows)


def tabulate_stability(directory: Path) -> Tables:
    """Sweep the first 90%, 91%, ... 100% of each series, and compare consecutive outliers."""
    tables = [
        pd.read_csv(path, parse_dates=["timestamp"], index_col="timestamp")["value"]
        for path in sorted(directory.glob("nab/*.csv"))
    ]
    outliers = []
    for percent in range(90, 101):
        data = {f"s{i}": table[: len(table) * percent // 100] for i, table in enumerate(tables)}
        frame = se.sweep(data, [], progress=False).outliers()
        outliers.append(set(zip(frame["series"], frame["row"], strict=True)))
    vanished_count = sum(len(outliers[index] - outliers[index + 1]) for index in range(10))
    share = vanished_count / sum(map(len, outliers[:-1]))
    yield "Outliers that vanish per 1% of new rows", {"NAB": {OURS: f"{share:.1%}"}}
