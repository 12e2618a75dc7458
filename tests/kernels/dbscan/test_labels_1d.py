from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN

from sweepengine.kernels.dbscan.labels_1d import label_grids_1d
from sweepengine.methods.batch import Batch
from sweepengine.methods.labelings import Labelings
from tests.samples import expanded


def sweep_grid(series, eps, min_samples):
    batch = Batch.of([np.asarray(values, float)[:, None] for values in series])
    *fields, index = label_grids_1d(
        batch.ascending_values,
        batch.ascending_order,
        batch.bounds,
        np.tile(np.asarray(eps, float), (len(series), 1)),
        np.tile(min_samples, (len(series), 1)),
    )
    return batch, Labelings(*fields), index


def assert_equal_to_scikit_learn(series, eps, min_samples):
    batch, labelings, index = sweep_grid(series, eps, min_samples)
    for s, span in enumerate(batch.spans()):
        series_labelings = labelings.of_series(s)
        actual = [
            expanded(series_labelings, j, batch.ascending_order[span])
            for j in range(len(series_labelings))
        ]
        assert (
            len({labels.tobytes() for labels in actual})
            == len(set(index[s]))
            == len(series_labelings)
        )
        for cell, (radius, min_count) in enumerate(product(eps, min_samples)):
            model = DBSCAN(radius, min_samples=min_count, algorithm="kd_tree")
            expected = model.fit_predict(batch.values[span])
            np.testing.assert_array_equal(actual[index[s, cell]], expected)
        for j in range(len(series_labelings)):
            length, label = series_labelings.runs(j)
            assert length.all() and np.diff(label).all()


@given(
    st.lists(st.lists(st.integers(0, 30), min_size=3, max_size=50), min_size=1, max_size=2),
    st.lists(st.sampled_from([0.5, 1, 2, 3, 5, 40]), min_size=1, max_size=4),
    st.lists(st.integers(1, 9) | st.just(60), min_size=1, max_size=4),
)
def test_labels_equal_scikit_learns_on_tied_values_and_unordered_grids(series, eps, min_samples):
    assert_equal_to_scikit_learn(series, eps, min_samples)


@pytest.mark.parametrize("decimals", [1, 12])
def test_labels_equal_scikit_learns_from_many_clusters_to_one(decimals):
    values = np.random.default_rng(0).standard_t(3, 300).round(decimals)
    assert_equal_to_scikit_learn([values], np.geomspace(0.004, 20, 12), [1, 2, 3, 5, 8, 13, 30])


@pytest.mark.parametrize("direction", [1, -1])
def test_shared_border_point_joins_the_lowest_numbered_cluster(direction):
    values = direction * np.array([0, 1, 1, 2, 4, 6, 7, 7, 8])
    batch, labelings, _ = sweep_grid([values], [2], [4])
    assert expanded(labelings, 0, batch.ascending_order).tolist() == [0] * 5 + [1] * 4


def test_labels_are_correct_after_the_run_buffer_grows():
    rng = np.random.default_rng(1)
    series = [rng.random(size) for size in (20, 3000, 30)]
    assert_equal_to_scikit_learn(series, [1e-9, 2e-4], [1, 2])
