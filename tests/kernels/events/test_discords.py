import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

from sweepengine.kernels.events import discords


def embed_windows(windows, floor):
    """Return the windows' coordinates in each view."""
    pieces = windows.reshape(len(windows), min(windows.shape[1], 16), -1).mean(axis=2)
    pieces /= np.sqrt(pieces.shape[1])
    centered = pieces - pieces.mean(axis=1, keepdims=True)
    slope, curvature = (np.abs(np.diff(windows, n)).sum(axis=1) / windows.shape[1] for n in (1, 2))
    deviation = windows.std(axis=1)
    return [
        pieces,
        centered / np.hypot(np.linalg.norm(centered, axis=1), floor)[:, None],
        np.column_stack([windows.mean(1), deviation, windows.min(1), windows.max(1), slope]),
        np.column_stack([deviation, slope, curvature]) + floor,
    ]


@pytest.mark.parametrize("width", [4, 16, 48])
def test_distances_equal_a_comparison_of_all_pairs(width):
    values, floor = np.random.default_rng(width).normal(size=700).cumsum() / 10, 0.05
    starts, reference_starts = np.arange(0, 700 - width, 9), np.arange(120) * 5
    own, others = (
        discords.describe_windows(values, rows, width, np.full(len(rows), floor))
        for rows in (starts, reference_starts)
    )
    distances = discords.compute_neighbor_distances(
        own, starts, np.array([0, len(own)]), others, reference_starts, np.array([0, 120]), width
    )
    for view, points in enumerate(embed_windows(sliding_window_view(values, width), floor)):
        pairs = cdist(points[starts], points[reference_starts])
        pairs[np.abs(starts[:, None] - reference_starts) < width] = np.inf
        ranked = np.sort(pairs.reshape(len(starts), discords.SEGMENT_COUNT, -1).min(axis=2))
        expected = ranked[:, [0, discords.FAR_RANK - 1]].T
        np.testing.assert_allclose(distances[:, view], expected, atol=2e-3)
