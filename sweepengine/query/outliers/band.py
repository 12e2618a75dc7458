"""The range of normal values around each stored reading."""

from sweepengine.methods.outliers.band import Band, Residuals
from sweepengine.query.stored import StoredSeries


def read_band(one: StoredSeries, threshold: float = 1.0) -> Band:
    """Return the band of a series at `threshold`, in input row order; NaN where it has none."""
    residuals = Residuals(*(one.store.table(name, one.position) for name in Residuals._fields))
    return residuals.compute_band(one.values, threshold)
