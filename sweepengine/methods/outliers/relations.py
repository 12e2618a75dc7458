"""The differences between features that move together, which are anomalous when the two part."""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Bools, Floats, Int64s
from sweepengine.methods.outliers import constants

_MIN_ROWS, _MAX_ROWS = 40, 4096  # from which a relation is estimated


class Relations(NamedTuple):
    """Each feature is paired with the one that it follows most closely, if it follows any."""

    differences: Floats  # rows × features, in each feature's own unit; NaN without a partner
    partners: Int64s  # series × features, as is `gains`
    gains: Floats  # the change in the feature per change in its partner; 0 without one


def find_relations(values: Floats, bounds: Int64s, is_judged: Bools) -> Relations:
    differences = np.full(values.shape, np.nan)
    partners = np.zeros((len(is_judged), values.shape[1]), np.int64)
    gains = np.zeros(partners.shape)
    with np.errstate(all="ignore"):  # a constant feature becomes NaN, and is related to none
        for series in np.flatnonzero(is_judged).tolist():
            rows = slice(*bounds[series : series + 2])
            sample = values[rows][:: (rows.stop - rows.start) // _MAX_ROWS + 1]
            sample = sample[np.isfinite(sample).all(axis=1)]
            if len(sample) >= _MIN_ROWS:
                partners[series], gains[series] = _pair_features(sample)
                centered, (paired,) = values[rows] - sample[0], gains[series].nonzero()
                predicted = gains[series, paired] * centered[:, partners[series, paired]]
                differences[rows, paired] = centered[:, paired] - predicted
    return Relations(differences, partners, gains)


def _pair_features(sample: Floats) -> tuple[Int64s, Floats]:
    """Return each feature's partner and gain, from the correlations of winsorised values."""
    ascending, tenth = np.sort(sample, axis=0), len(sample) // 10
    low, high = ascending[tenth], ascending[-1 - tenth]
    winsorized = (sample.clip(low, high) - low) / (high - low)
    correlation, features = np.corrcoef(winsorized, rowvar=False), np.arange(len(low))
    strength = np.nan_to_num(np.abs(correlation)) - np.eye(len(low))
    partners, spreads = strength.argmax(axis=1), winsorized.std(axis=0) * (high - low)
    is_repeated = (partners[partners] == features) & (partners < features)
    is_paired = (strength.max(axis=1) > constants.MIN_CORRELATION) & ~is_repeated
    gains = np.sign(correlation[features, partners]) * spreads / spreads[partners]
    return partners, np.where(is_paired, gains, 0.0)
