import json
import pickle
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import HDBSCAN
from sklearn.datasets import make_blobs, make_moons

from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.grid import Layout
from sweepengine.methods.grids.hdbscan import HDBSCANGrid
from tests.samples import expanded


def make_points(n_points, n_features, seed=0):
    return make_blobs(n_points, n_features, centers=5, cluster_std=1.5, random_state=seed)[0]


def compute_labels(grid, series, layout=None):
    """For each series, cells × points."""
    batch = Batch.of(series)
    layout = layout or grid.lay_out(batch)
    cells = grid.label(batch, layout)
    return [
        np.array([expanded(cells.labelings.of_series(s), j, layout.order[span]) for j in row])
        for s, (span, row) in enumerate(zip(batch.spans(), cells.index, strict=True))
    ]


def assert_equals_scikit_learn(points, sizes, min_samples):
    expected = [
        HDBSCAN(*cell, copy=True).fit_predict(points) for cell in product(sizes, min_samples)
    ]
    np.testing.assert_array_equal(
        compute_labels(HDBSCANGrid(sizes, min_samples), [points])[0], expected
    )


@pytest.mark.parametrize(
    "points",
    [
        make_points(700, 1),
        make_points(900, 2),
        make_points(513, 3),
        make_points(300, 12),
        make_moons(400, noise=0.08, random_state=0)[0],
        np.random.default_rng(0).standard_cauchy((600, 2)),
    ],
    ids=["line", "plane", "space", "many features", "moons", "heavy tails"],
)
def test_labels_and_numbering_equal_scikit_learn(points):
    assert_equals_scikit_learn(points, [15, 2, 5, 80], [4, 1, 90, 17])


@given(
    n_points=st.integers(8, 300),
    n_features=st.integers(1, 3),
    levels=st.sampled_from([2, 5, 30, 1000]),
    size=st.integers(2, 25),
    min_samples=st.integers(1, 8),
    seed=st.integers(0, 1000),
)
def test_ties_and_duplicates_fall_as_in_scikit_learn(
    n_points, n_features, levels, size, min_samples, seed
):
    points = np.random.default_rng(seed).integers(levels, size=(n_points, n_features))
    assert_equals_scikit_learn(points.astype(float), [size], [min_samples])


@pytest.mark.parametrize("n_features", [1, 2, 3])
def test_rounded_values_tie_as_in_scikit_learn(n_features):
    for seed in range(30):
        points = np.random.default_rng(seed).normal(size=(200, n_features)).round(1)
        assert_equals_scikit_learn(points, [15], [5])


def test_a_mostly_constant_series_equals_scikit_learn():
    points = make_points(800, 1)
    points[np.arange(800) % 5 > 0] = 0.0
    assert_equals_scikit_learn(points, [5, 30], [2, 20])


def test_more_min_samples_than_points_is_all_noise():
    points = make_points(40, 2)
    [labels] = compute_labels(HDBSCANGrid(3, [41, 2, 1000]), [points])
    assert (labels[[0, 2]] == -1).all()
    np.testing.assert_array_equal(labels[1], HDBSCAN(3, 2, copy=True).fit_predict(points))
    assert (compute_labels(HDBSCANGrid(3, 41), [points])[0] == -1).all()


@pytest.mark.parametrize("n_features", [1, 2])
def test_a_cell_ignores_the_other_series_and_cells(n_features):
    grid, series = HDBSCANGrid(), [make_points(n, n_features, seed=n) for n in (150, 3, 65)]
    together = compute_labels(grid, series)
    for points, labels in zip(series, together, strict=True):
        full_layout = grid.lay_out(Batch.of([points]))
        stretch = full_layout.axes | {"min_samples": full_layout.axes["min_samples"][:, 3:5]}
        [alone] = compute_labels(grid, [points], Layout(stretch, full_layout.order))
        np.testing.assert_array_equal(alone.reshape(20, 2, -1), labels.reshape(20, 10, -1)[:, 3:5])


def test_equal_labelings_are_kept_once():
    grid, batch = HDBSCANGrid(), Batch.of([make_points(200, 2)])
    cells = grid.label(batch, grid.lay_out(batch))
    assert (
        len(cells.labelings) == len(np.unique(compute_labels(grid, list(batch))[0], axis=0)) < 200
    )


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e-200, 0), (1e200, 0), (1, 1e12)])
def test_labels_ignore_the_unit(scale, shift):
    points = make_points(200, 2) + shift - shift
    grid = HDBSCANGrid()
    np.testing.assert_array_equal(*compute_labels(grid, [points, points * scale + shift]))


@pytest.mark.parametrize("n_points", [3, 50, 500, 20_000])
def test_derived_axes_rise_strictly_and_keep_their_size(n_points):
    grid = HDBSCANGrid()
    axes = grid.lay_out(Batch.of([make_points(n_points, 1)])).axes
    assert [axis.size for axis in grid.axes] == [20, 10]
    for axis in grid.axes:
        [values] = axes[axis.name]
        assert len(values) == axis.size
        assert (np.diff(values, prepend=1) > 0).all()


@pytest.mark.parametrize("sizes", [[10], [200, 3, 4, 3], list(range(2, 30, 2))])
def test_omitted_min_samples_holds_each_given_min_cluster_size(sizes):
    grid = HDBSCANGrid(sizes)
    [values] = grid.lay_out(Batch.of([make_points(500, 1)])).axes["min_samples"]
    assert set(sizes) <= set(values)
    assert len(set(values)) == grid.axes[1].size == max(10, len(set(sizes)))


@pytest.mark.parametrize(
    "arguments", [{"min_cluster_size": 1}, {"min_samples": 0}, {"min_samples": [2.5]}]
)
def test_bad_values_are_refused(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        HDBSCANGrid(**arguments)


def test_a_grid_survives_pickling_and_states_its_settings():
    grid = pickle.loads(pickle.dumps(HDBSCANGrid(np.array([5, 10]))))
    assert repr(grid) == "HDBSCANGrid(min_cluster_size=[5, 10])"
    expected = {"kind": "hdbscan", "min_cluster_size": [5, 10], "min_samples": None}
    assert grid.settings() == json.loads(json.dumps(grid.settings())) == expected
