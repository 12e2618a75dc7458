"""A dry run: how the input was understood, and what sweeping it would take."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import prod

import numpy as np
from dask.utils import format_bytes

from sweepengine.arrays import Int64s
from sweepengine.engine.display.summary import as_text, format_list, summarize_reader_notes
from sweepengine.engine.plan.cache import evict_readings
from sweepengine.engine.plan.plan import make_plan
from sweepengine.engine.plan.references import Reference
from sweepengine.engine.plan.scan import Scan, build_empty_input_error
from sweepengine.engine.request import Request
from sweepengine.methods.prepare.preparation import Preparation, Unusable, prepare
from sweepengine.readers import Source
from sweepengine.resources import get_cpu_count
from sweepengine.series import Series
from sweepengine.store.methods import has_own_trend

_SHOWN = 20
_START_SECONDS = 2.0
# Compressed bytes, as measured on stores of noisy series with the default grids.
_BYTES_PER_NUMBER, _BYTES_PER_POINT, _BYTES_PER_CELL, _BYTES_PER_CELL_AND_POINT = 7, 6, 2, 0.015


@dataclass(frozen=True)
class Forecast:
    """What a sweep would do. `str()` gives the text that `--dry-run` prints."""

    n_series: int
    seconds: float
    store_bytes: float
    failed: bool  # some input could not be read
    usable: bool
    text: str

    def __str__(self) -> str:
        return self.text


def forecast(
    request: Request, sources: Sequence[Source], workers: int | None, peers: bool
) -> Forecast:
    scan = Scan(sources)
    try:
        scan.list_input(peers)
        if not scan.found.entries:
            raise build_empty_input_error(scan.found)
        plan = make_plan(request, scan, None, may_replace=False)
        names = plan.arrays["series"]
        shown = map(scan.reference, scan.found.entries[:_SHOWN])
        described = [_describe_series(names[at], series) for at, series in enumerate(shown)]
    finally:
        evict_readings(scan.run)
    lengths, widths = (plan.arrays[key] for key in ("length", "n_features"))
    cores = workers or get_cpu_count()
    seconds = _START_SECONDS + sum(part.seconds for part in plan.parts) / cores
    size = _store_bytes(request, lengths, widths)
    lines = [
        *format_list(
            f"{len(names):,} series, of {lengths.min():,} to {lengths.max():,} rows:",
            [text for text, _ in described] + [""] * (len(names) - len(described)),
            _SHOWN,
        ),
        *format_list("Notes:", summarize_reader_notes(scan.found.notes), _SHOWN),
        *format_list(
            f"{len(scan.found.problems):,} not read:",
            [reason for _, reason in scan.found.problems],
            _SHOWN,
        ),
        "Grids:" if request.methods else "Grids: none; outliers and events alone.",
        *(
            f"  {method.label if method.variant else repr(request.grids[name])}: "
            + " × ".join(f"{axis.size} {axis.name}" for axis in method.axes)
            for name, method in request.methods.items()
        ),
        f"Estimate: {timedelta(seconds=round(seconds))} on {cores} cores, and a store of "
        f"{format_bytes(round(size))}. Nothing was written.",
    ]
    usable = len(names) > _SHOWN or any(usable for _, usable in described)
    return Forecast(len(names), seconds, size, bool(scan.found.problems), usable, as_text(lines))


def _describe_series(name: str, series: Reference) -> tuple[str, bool]:
    if not isinstance(series, Series):
        return f"{name}: changed while it was read", False
    length, n_features = series.values.shape
    about, facts = series.about, [f"{length:,} rows"]
    if missing := int(np.isnan(series.values).any(axis=1).sum()):
        facts.append(f"{missing:,} missing")
    few = n_features <= 5
    facts.append(
        f"values {', '.join(map(repr, about.features))}" if few else f"{n_features:,} features"
    )
    if series.time is None or not length:
        facts.append("no time")
    else:
        facts.append(f"time {about.time_name!r} from {series.time[0]} to {series.time[-1]}")
    if isinstance(prepared := prepare(series, Preparation(standardize=False)), Unusable):
        facts.append(f"{prepared.status}: {prepared.reason}")
    return f"{name}: {'; '.join(facts)}", not isinstance(prepared, Unusable)


def _store_bytes(request: Request, lengths: Int64s, n_features: Int64s) -> float:
    tables = 2 if request.preparation.detrend else 1
    size = float(lengths @ (_BYTES_PER_NUMBER * tables * n_features + _BYTES_PER_POINT))
    for method in request.methods.values():
        cells = prod(method.shape)
        if has_own_trend(method, request.preparation):
            size += _BYTES_PER_NUMBER * float(lengths @ n_features)
        size += _BYTES_PER_CELL * cells * len(lengths) * len(method.criteria) + 2 * lengths.sum()
        if method.keep_labels == "all":  # on one feature, runs are few whatever the length
            size += _BYTES_PER_CELL_AND_POINT * cells * lengths[n_features > 1].sum()
    return size
