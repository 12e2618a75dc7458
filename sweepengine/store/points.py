"""The arrays of the points: each series as it was given, and what is odd in it."""

from sweepengine.methods.prepare.preparation import Preparation
from sweepengine.store.fields import POINTS, Layer, create_layer

_PER_SERIES = {
    "about": "string",
    "time_type": "string",
    "n_points": "int64",
    "top_score": "float32",
    "top_event_score": "float32",
    "n_outliers": "int64",
    "n_events": "int64",  # without a silence at the end, which depends on the other series
    "first_time": "float64",  # dates are seconds since 1970
    "last_time": "float64",
    "gap_limit": "float64",
}
_PER_ROW = {
    "time_float": "float64",
    "time_int": "int64",
    "score": "float32",
    "event_score": "float32",
    "event_kind": "uint8",
    "alarm_score": "float32",
    "event_expected": "float64",
    "earlier_alarm_score": "float32",
    "earlier_run": "int32",
    "earlier_gap_run": "int32",
}


def build_points_layer(preparation: Preparation, block: int) -> Layer:
    numbers = {"value": "float64", "event_share": "uint8"}
    numbers |= dict.fromkeys(("residual", "lower_margin", "upper_margin"), "float32")
    numbers |= {"trend": "float64"} if preparation.detrend else {}
    return create_layer(POINTS, "", block, _PER_SERIES, {"row": _PER_ROW, "number": numbers}, {})
