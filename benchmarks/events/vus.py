"""VUS-PR, the headline measure of the TSB-AD benchmark, in one pass per buffer width.

It is average precision over 250 thresholds, averaged over buffers of 0 to `window` points around
each labelled event. A flag inside a buffer earns part credit, and recall is scaled by the share
of events that have any flag.
"""

import numpy as np

from sweepengine.arrays import Array, Bools, Floats

_THRESHOLDS = 250


def vus_pr(truth: Bools, score: Floats, window: int) -> float:
    n = len(score)
    cuts = np.sort(score)[::-1][np.linspace(0, n - 1, _THRESHOLDS).astype(int)]
    level = np.searchsorted(-cuts, -score)  # the first threshold that flags each point

    def flagged(rows: Array | slice, weights: Floats | None = None) -> Array:
        return np.bincount(level[rows], weights, _THRESHOLDS).cumsum()

    edges = np.flatnonzero(np.diff(truth, prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    n_flagged, n_true, hits = flagged(slice(None)), truth.sum(), flagged(truth)
    areas = []
    for width in range(window + 1):
        steps = np.arange(1, width // 2 + 1)
        beside = np.r_[(starts[:, None] - steps).ravel(), (stops[:, None] - 1 + steps).ravel()]
        fading = np.tile(np.sqrt(1 - steps / max(width, 1)), 2 * len(starts))
        inside = (beside >= 0) & (beside < n)
        rows, place = np.unique(beside[inside], return_inverse=True)
        credit = np.minimum(np.bincount(place, fading[inside], len(rows)), 1) * ~truth[rows]
        part_hits = flagged(rows, credit)

        low, high = np.maximum(starts - width // 2, 0), np.minimum(stops + width // 2, n)
        apart = low[1:] >= high[:-1]
        spans = zip(low[np.r_[True, apart]], high[np.r_[apart, True]], strict=True)
        first_seen = [level[a:b].min() for a, b in spans]
        seen = np.bincount(first_seen, minlength=_THRESHOLDS).cumsum() / len(first_seen)

        recall = np.minimum((hits + part_hits) / (n_true + part_hits / 2), 1) * seen
        areas.append(np.diff(recall, prepend=0) @ ((hits + part_hits) / n_flagged))
    return float(np.mean(areas))
