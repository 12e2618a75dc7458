"""The CF attributes of the store's arrays: `long_name`, `units` and flags."""

from typing import Any

from sweepengine.kernels.events.kinds import KINDS
from sweepengine.methods.scoring.names import STRUCTURES
from sweepengine.store.fields import POINTS, Field, Layer
from sweepengine.store.schema import Manifest, get_part_array_name

# By the key of an array within its layer. A method's name is put before those of its layer.
_LONG_NAMES = {
    "series": "series name",
    "digest": "hash of the values and times",
    "length": "number of rows",
    "n_features": "number of features",
    "origin": "input file",
    "origin_key": "key of the series within its input file",
    "swept_run": "number of the run that last swept the series",
    "status": "status",
    "reason": "reason for the status",
    "about": "feature names, units, time zone and coordinates as JSON",
    "time_type": "data type of the times",
    "n_points": "number of rows without a missing value",
    "top_score": "highest outlier score",
    "top_event_score": "highest event score",
    "n_outliers": "number of outliers",
    "n_events": "number of events",
    "first_time": "first time; dates are seconds since 1970",
    "last_time": "last time; dates are seconds since 1970",
    "gap_limit": "longest time step that is no gap; seconds for dates",
    "time_float": "time, where time_type is float64",
    "time_int": "time, as a count of the unit in time_type",
    "score": "outlier score; above 1 is an outlier",
    "event_score": "event score",
    "event_kind": "event kind",
    "alarm_score": "score of the row's candidate event; above 1 is an event",
    "event_expected": "expected value at the peak of a candidate event, in the input's units",
    "earlier_alarm_score": "highest alarm_score of the row in earlier runs",
    "earlier_run": "number of the run that first found the row's earlier event",
    "earlier_gap_run": "number of the run that first found the row's earlier gap",
    "value": "value, in the input's units",
    "trend": "fitted trend, in the input's units",
    "residual": "value minus expected value, in the input's units",
    "lower_margin": "expected value minus lower bound, in the input's units",
    "upper_margin": "upper bound minus expected value, in the input's units",
    "event_share": "event score of the feature relative to that of its row",
    "n_clusters": "number of clusters",
    "n_noise": "number of noise points",
    "first_run": "index of the first run of the cell's labeling",
    "best_cell": "index of the winning cell by silhouette",
    "auto_cell": "index of the winning cell by auto",
    "estimated": "whether the silhouette is estimated from a sample",
    "structure": "strength of the cluster structure",
    "input_scale": "factor from eps to the units of the input",
    "order": "input row of each point, in the order of the runs",
    "agreement": "fraction of the scorable cells that set the point apart",
    "run_length": "length of a run of equal labels",
    "run_label": "label of a run of equal labels",
}
_WINNER_PREFIXES = {"best": "of the winner by silhouette", "auto": "of the winner by auto"}
_WINNER_NAMES = _LONG_NAMES | {"ties": "number of cells with the score", "score": "auto score"}
_PERCENTAGES = {"event_share", "agreement"}
_DIMENSIONLESS = {"length", "score", "event_score", "alarm_score", "earlier_alarm_score"}
_DIMENSIONLESS |= {"top_score", "top_event_score", "auto", "silhouette", "n_features"}
_FLAG_MEANINGS = {"event_kind": KINDS, "structure": STRUCTURES, "estimated": ("exact", "estimated")}


def get_attributes(manifest: Manifest) -> dict[str, dict[str, Any]]:
    """Return the attributes of every array, by array name.

    Arrays in the input's units have no `units`, since those differ by series; see `about`.
    """
    attributes = {
        key: _describe(key, field, _LONG_NAMES.get(key, key))
        for key, field in manifest.plan.items()
    }
    for name, layer in manifest.layers.items():
        attributes[get_part_array_name(name)]["long_name"] = (
            f"part that holds the series' {name} arrays"
        )
        for key, field in (layer.columns | layer.ragged).items():
            long_name = _get_long_name(key, field, layer)
            long_name = long_name if name == POINTS else f"{name}: {long_name}"
            attributes[field.name] = _describe(key, field, long_name)
    for name, field in manifest.series_coordinates.items():
        attributes[field.name] = {"long_name": name}
    for field in manifest.shared_axes:
        attributes[field.name] = {"long_name": field.name.replace("_", " ")}
    return attributes


def _get_long_name(key: str, field: Field, layer: Layer) -> str:
    prefix, _, suffix = key.partition("_")
    if key in _LONG_NAMES:
        return _LONG_NAMES[key]
    if prefix in layer.slots.values() and suffix in ("start", "count"):
        return f"first {prefix} slot" if suffix == "start" else f"number of {prefix} slots"
    if prefix in _WINNER_PREFIXES and len(field.dims) == 1:
        return f"{_WINNER_NAMES.get(suffix, suffix)} {_WINNER_PREFIXES[prefix]}"
    return key  # a parameter or a criterion


def _describe(key: str, field: Field, long_name: str) -> dict[str, Any]:
    attributes: dict[str, Any] = {"long_name": long_name}
    if key in _PERCENTAGES:
        attributes["units"] = "percent"
    elif key in _DIMENSIONLESS or field.is_count:
        attributes["units"] = "1"
    if meanings := _FLAG_MEANINGS.get(key):
        attributes["flag_values"] = list(range(len(meanings)))
        attributes["flag_meanings"] = " ".join(meanings)
    return attributes
