import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import silhouette_score

from sweepengine.kernels.silhouette.scores_1d import (
    compute_silhouettes_1d,
    compute_silhouettes_without_noise_1d,
)
from sweepengine.methods.batch import Batch
from sweepengine.methods.labelings import Cells


def score_cases(function, *cases):
    batch = Batch.of([values[:, None] for values, _ in cases])
    orders = [batch.ascending_order[span] for span in batch.spans()]
    cells = [Cells.from_labels([case[1]], order) for case, order in zip(cases, orders, strict=True)]
    runs = Cells.concatenate(cells).labelings
    return function(
        batch.ascending_values, batch.bounds, runs.first, runs.offset, runs.length, runs.label
    )


def compute_expected_score(values, labels):
    if not 2 <= len(set(labels)) < len(labels):
        return np.nan
    return silhouette_score(abs(values[:, None] - values), labels, metric="precomputed")


def assert_scores_match_sklearn(*cases):
    expected_with_noise = [compute_expected_score(values, labels) for values, labels in cases]
    np.testing.assert_allclose(
        score_cases(compute_silhouettes_1d, *cases), expected_with_noise, rtol=0, atol=1e-11
    )
    expected_without_noise = [
        compute_expected_score(x[labels >= 0], labels[labels >= 0]) * np.mean(labels >= 0)
        for x, labels in cases
    ]
    actual = score_cases(compute_silhouettes_without_noise_1d, *cases)
    np.testing.assert_allclose(actual, expected_without_noise, rtol=0, atol=1e-11)


points = st.tuples(st.integers(0, 12), st.sampled_from([-1, 0, 1, 2, 5]))


@given(st.lists(st.lists(points, min_size=3, max_size=30), min_size=1, max_size=3))
def test_any_labeling_of_tied_values_scores_as_in_scikit_learn(series):
    columns = [np.array(rows).T for rows in series]
    assert_scores_match_sklearn(*[(values / 10, labels) for values, labels in columns])


@pytest.mark.parametrize("overlap", [0, 0.1, 3])
@pytest.mark.parametrize(("level", "unit"), [(0, 1), (1e12, 1), (0, 1e-12)])
def test_intervals_and_overlapping_clusters_among_noise_score_in_any_unit(overlap, level, unit):
    rng = np.random.default_rng(0)
    values = rng.normal(size=400)
    labels = np.digitize(values + overlap * rng.normal(size=400), np.linspace(-3, 3, 9))
    labels[rng.random(400) < 0.03] = -1
    assert_scores_match_sklearn((level + unit * values, labels))


def test_tight_clusters_far_from_the_median_keep_their_precision():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2, 3, 4], [20, 20, 200, 20, 20])
    values = np.array([-1e11, 3 - 1e11, 0, 1e12, 1e12 + 2])[labels] + rng.random(len(labels))
    assert_scores_match_sklearn((values, labels))


def test_one_group_or_only_singletons_have_no_score():
    values = np.arange(3.0)
    cases = [(values, np.array(labels)) for labels in ([0, 0, 0], [-1, -1, -1], [0, -1, 1])]
    assert np.isnan(score_cases(compute_silhouettes_1d, *cases)).all()
    assert np.isnan(score_cases(compute_silhouettes_without_noise_1d, *cases)).all()
