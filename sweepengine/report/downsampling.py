"""Downsampling for display: min-max decimation of lines, and rasterization of scatter plots."""

import numpy as np

from sweepengine.arrays import Array, Floats, Int64s

type Limits = tuple[float, float]


def select_extrema(x: Array, y: Floats, bin_count: int) -> Int64s:
    """Return the indices of both endpoints, and of the minimum and maximum `y` in each bin of `x`.

    `x` is ascending. Bin edges are the union of equal-width and equal-count edges. A bin without a
    finite `y` keeps one missing value, so that the line breaks there.
    """
    fractions = np.linspace(0, 1, bin_count // 2, endpoint=False)
    equal_width_starts = x.searchsorted(x[0] + fractions * (x[-1] - x[0]))
    starts = np.union1d(equal_width_starts, (fractions * len(x)).astype(np.int64))
    sizes = np.diff(starts, append=len(x))
    selected = [np.array([0, len(x) - 1])]
    for signed in (y, -y):
        signed = np.where(np.isfinite(y), signed, np.inf)
        minima = np.flatnonzero(signed == np.minimum.reduceat(signed, starts).repeat(sizes))
        selected.append(minima[minima.searchsorted(starts)])
    return np.unique(np.concatenate(selected))


def select_one_per_pixel(
    x: Floats, y: Floats, x_limits: Limits, y_limits: Limits, resolution: int
) -> Int64s:
    """Return the index of one point per occupied pixel of a `resolution`² raster."""
    raster = np.full((resolution + 2, resolution + 2), -1)
    columns = _compute_pixel_indices(x, x_limits, resolution)
    rows = _compute_pixel_indices(y, y_limits, resolution)
    raster[columns, rows] = np.arange(len(x))
    return raster[raster >= 0]


def _compute_pixel_indices(values: Floats, limits: Limits, resolution: int) -> Array:
    """Values outside `limits` map to the border pixels, 0 and `resolution + 1`."""
    low, high = limits
    pixels = (values - low) * (resolution / (high - low or 1)) + 1
    return np.clip(pixels, 0, resolution + 1, out=pixels).astype(np.int16)
