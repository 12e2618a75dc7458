"""Longitudes and latitudes, for the map figure and the report's map."""

import numpy as np

from sweepengine.arrays import Floats

# Coordinate names and CF units that identify each axis.
LONGITUDE_NAMES = ("lon", "longitude", "nav_lon", "degrees_east", "degree_east")
LATITUDE_NAMES = ("lat", "latitude", "nav_lat", "degrees_north", "degree_north")
_MIN_GAP_DEGREES = 90  # without a gap this wide the data is global, and is not shifted


def unwrap_longitudes(longitudes: Floats) -> Floats:
    """Shift longitudes by multiples of 360°, so that a region that wraps around is contiguous."""
    if longitudes.ndim == 2:
        longitudes = longitudes.copy()
        longitudes[:, 0] = np.unwrap(longitudes[:, 0], period=360)
        return np.unwrap(longitudes, period=360)
    distinct = np.unique(longitudes[np.isfinite(longitudes)])
    gaps = np.diff(distinct)
    if not len(gaps) or gaps.max() <= max(2 * (360 - np.ptp(distinct)), _MIN_GAP_DEGREES):
        return longitudes
    is_after_gap = longitudes > distinct[gaps.argmax()]
    return np.where(is_after_gap, longitudes - 360, longitudes) + (360 if distinct[0] < 0 else 0)
