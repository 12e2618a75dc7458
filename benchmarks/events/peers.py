"""Other ways to score each point of a series. Those on windows get its period as their length."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import fftconvolve, find_peaks
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA

from sweepengine.arrays import Floats

STUMPY, SIGMA_CLIP = "stumpy.stump", "length-aware sigma clip"
_FALSE_ALARMS = 0.03  # share of Gaussian series in which the sigma clip flags anything
_SHORTEST, _LONGEST, _WITHOUT_PERIOD = 16, 300, 64


def window_length(values: Floats) -> int:
    """The lag of the highest peak of the autocorrelation."""
    centred = values - values.mean()
    correlation = fftconvolve(centred, centred[::-1])[len(values) - 1 :][:_LONGEST]
    peaks = find_peaks(correlation, prominence=0.1 * correlation[0])[0]
    peaks = peaks[peaks >= _SHORTEST]
    return int(peaks[correlation[peaks].argmax()]) if len(peaks) else _WITHOUT_PERIOD


def per_point(per_window: Floats, length: int) -> Floats:
    """The mean of the windows that cover each point."""
    box = np.ones(length)
    return np.asarray(np.convolve(per_window, box) / np.convolve(np.ones(len(per_window)), box))


def matrix_profile(values: Floats) -> Floats:
    import stumpy  # type: ignore[import-untyped]

    length = window_length(values)
    return per_point(np.nan_to_num(stumpy.stump(values, length).P_, posinf=0), length)


def kmeans_distance(values: Floats) -> Floats:
    windows = sliding_window_view(values, length := window_length(values))
    model = MiniBatchKMeans(20, n_init=1, random_state=0)
    return per_point(model.fit_transform(windows).min(axis=1), length)


def pca_error(values: Floats) -> Floats:
    windows = np.array(sliding_window_view(values, length := window_length(values)))
    model = PCA(8, svd_solver="covariance_eigh").fit(windows)
    rebuilt = model.inverse_transform(model.transform(windows))
    return per_point(np.linalg.norm(windows - rebuilt, axis=1), length)


def sigma_clip(values: Floats) -> Floats:
    """Distance from the mean over a limit that grows with the length, refitted without flags."""
    limit, kept = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / len(values)), values
    while True:
        scores = np.abs(values - kept.mean()) / (limit * kept.std() or 1.0)
        if (scores <= 1).sum() >= len(kept):
            return np.asarray(scores)
        kept = values[scores <= 1]


PEERS: dict[str, Callable[[Floats], Floats]] = {
    STUMPY: matrix_profile,
    "k-means on windows": kmeans_distance,
    "PCA on windows": pca_error,
    SIGMA_CLIP: sigma_clip,
}
