import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from sweepengine.errors import InputError
from sweepengine.methods.outliers.verdict import outlier_kinds, threshold


def test_higher_sensitivity_lowers_the_threshold():
    assert [threshold(0.5), threshold(), threshold(np.float32(2))] == [2, 1, 0.5]


@pytest.mark.parametrize("nonsense", [0, -1, np.nan, np.inf, "high", None])
def test_a_senseless_sensitivity_is_refused(nonsense):
    with pytest.raises(InputError, match="sensitivity must be"):
        threshold(nonsense)


@pytest.mark.parametrize("n_features", [1, 3])
def test_outliers_are_alone_in_a_run_or_in_a_group(n_features):
    points = np.random.default_rng(0).normal(size=(100, n_features))
    rows = [0, 10, 11, 40, 70, 99]
    points[rows] = np.array([[-20], [50], [90], [12], [12.5], [25]])
    points[5] = np.nan
    kinds = outlier_kinds(points, np.isin(np.arange(100), rows))
    assert kinds.tolist() == ["alone", "run", "run", "group", "group", "alone"]


@given(st.lists(st.tuples(st.integers(-40, 40), st.booleans()), min_size=1, max_size=25))
def test_kinds_equal_a_comparison_of_all_pairs(rows):
    points = np.array([[value] for value, _ in rows], dtype=float)
    flagged = np.array([flag for _, flag in rows])
    distances = cdist(points, points) + np.diag(np.full(len(rows), np.inf))
    expected = [
        "run"
        if flagged[max(0, row - 1) : row + 2].sum() > 1
        else "group"
        if 4 * distances[row, flagged].min() < distances[row, ~flagged].min(initial=np.inf)
        else "alone"
        for row in np.flatnonzero(flagged)
    ]
    assert outlier_kinds(points, flagged).tolist() == expected


def test_the_verdict_needs_no_numba():
    check = "import sys, sweepengine.methods.outliers.verdict; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
