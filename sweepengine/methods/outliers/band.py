"""The expected value of each reading, and the range outside which it is an outlier.

Queries import this module, so it does not import numba.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Floats, Int64s


class Band(NamedTuple):
    """Rows × features in the input's units. NaN where a reading has no band."""

    expected: Floats
    lower: Floats
    upper: Floats

    def find_extreme_features(self, values: Floats) -> Int64s:
        """Return, per row, the index of the feature that is farthest out relative to its band."""
        limit = np.where(values < self.expected, self.lower, self.upper)
        with np.errstate(all="ignore"):
            ratios = (values - self.expected) / (limit - self.expected)
        return np.asarray(np.nan_to_num(ratios, nan=-1.0).argmax(axis=1))


class Residuals(NamedTuple):
    """The stored form of a band: rows × features of float32 differences, which need no offset."""

    residual: Array  # value − expected
    lower_margin: Array  # expected − lower, at threshold 1
    upper_margin: Array  # upper − expected, at threshold 1

    def compute_band(self, values: Floats, threshold: float) -> Band:
        residual, lower_margin, upper_margin = (array.astype(np.float64) for array in self)
        with np.errstate(invalid="ignore"):  # infinite values
            expected = values - residual
            return Band(
                expected, expected - threshold * lower_margin, expected + threshold * upper_margin
            )
