import json
import pickle

import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, silhouette_score

from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.grid import Layout
from sweepengine.methods.grids.dbscan import DBSCANGrid
from sweepengine.methods.grids.density import compute_core_mask, compute_k_distances
from tests.samples import expanded

METRICS = ["euclidean", "manhattan", "chebyshev", "cosine"]
BLOBS = make_blobs(n_samples=300, centers=4, cluster_std=0.60, random_state=0)[0]


def compute_axes(grid, *series):
    return grid.lay_out(Batch.of(series)).axes


def compute_labels(grid, points, layout=None):
    """Cells × points."""
    batch = Batch.of([points])
    layout = layout or grid.lay_out(batch)
    cells = grid.label(batch, layout)
    distinct = [expanded(cells.labelings, j, layout.order) for j in range(len(cells.labelings))]
    assert len({labels.tobytes() for labels in distinct}) == len(distinct)
    return np.array(distinct)[cells.index[0]]


@pytest.mark.parametrize(
    ("eps", "min_samples", "n_clusters", "n_noise", "silhouette"),
    [
        (0.05, 2, 19, 261, -0.624168),
        (0.05, 3, 1, 297, -0.224822),
        (0.3, 5, 11, 77, -0.025531),
        (0.7, 5, 3, 4, 0.559707),
        (0.8, 10, 4, 2, 0.672543),
    ],
)
def test_reference_cells(eps, min_samples, n_clusters, n_noise, silhouette):
    (labels,) = compute_labels(DBSCANGrid(eps, min_samples), BLOBS)
    assert (labels.max() + 1, (labels == -1).sum()) == (n_clusters, n_noise)
    assert silhouette_score(BLOBS, labels) == pytest.approx(silhouette, abs=1e-6)


def test_the_reference_grid_has_four_best_cells():
    grid = DBSCANGrid(np.linspace(0.05, 0.8, 20), np.linspace(2, 75, 50, dtype=int))
    distinct, index = np.unique(compute_labels(grid, BLOBS), axis=0, return_inverse=True)
    scores = np.array([silhouette_score(BLOBS, row) if np.ptp(row) else -1 for row in distinct])
    assert np.flatnonzero(scores[index] == scores.max()).tolist() == [905, 906, 955, 956]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_features", [1, 3])
def test_default_grids_give_sklearns_labels(metric, n_features):
    points = np.random.default_rng(0).standard_t(3, (200, n_features)).round(1)
    grid = DBSCANGrid(metric=metric)
    axes, labels = compute_axes(grid, points), compute_labels(grid, points)
    for cell in range(0, 2450, 103):
        eps, min_samples = axes["eps"][0, cell // 50], int(axes["min_samples"][0, cell % 50])
        expected = DBSCAN(eps, min_samples=min_samples, metric=metric).fit_predict(points)
        np.testing.assert_array_equal(labels[cell], expected)


def test_axes_keep_the_order_and_repeats_they_were_given():
    eps, min_samples = [0.7, 0.2, 0.7, 1e300], [5, 1, 400, 5, 9]
    expected = [DBSCAN(e, min_samples=m).fit_predict(BLOBS) for e in eps for m in min_samples]
    np.testing.assert_array_equal(compute_labels(DBSCANGrid(eps, min_samples), BLOBS), expected)


@pytest.mark.parametrize("n_features", [1, 2])
def test_a_stretch_of_the_eps_axis_is_labelled_as_in_the_whole_grid(n_features):
    grid, points = DBSCANGrid(), BLOBS[:, :n_features]
    full_layout = grid.lay_out(Batch.of([points]))
    piece = Layout(
        {**full_layout.axes, "eps": full_layout.axes["eps"][:, 10:13]}, full_layout.order
    )
    np.testing.assert_array_equal(
        compute_labels(grid, points, piece), compute_labels(grid, points)[500:650]
    )


@pytest.mark.parametrize("n_features", [1, 2])
def test_a_series_does_not_depend_on_its_batch(n_features):
    grid, points = DBSCANGrid(), BLOBS[:, :n_features]
    batch = Batch.of([points[:5], points])
    layout = grid.lay_out(batch)
    cells = grid.label(batch, layout)
    for name, values in compute_axes(grid, points).items():
        np.testing.assert_array_equal(layout.axes[name][1], values[0])
    labels = [expanded(cells.labelings.of_series(1), j, layout.order[5:]) for j in cells.index[1]]
    np.testing.assert_array_equal(labels, compute_labels(grid, points))


@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e-200, 0), (1e200, 0), (1, 1e12)])
def test_labels_do_not_depend_on_the_unit(unit, origin):
    grid, points = DBSCANGrid(), np.round(BLOBS * 8)
    np.testing.assert_array_equal(
        compute_labels(grid, points * unit + origin), compute_labels(grid, points)
    )


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-200, 0), (1e200, 0), (1, 1e12)])
def test_the_one_feature_default_grid_is_evenly_spaced(unit, origin):
    values = np.round(BLOBS[:, :1] * 64)
    second_farthest = np.sort(np.abs(values - values.T))[:, -2].max()
    axes = compute_axes(DBSCANGrid(), values * unit + origin)
    expected = np.linspace(0.01 * values.std(), second_farthest, 50)
    np.testing.assert_allclose(axes["eps"][0] / unit, expected, rtol=1e-12)
    np.testing.assert_array_equal(axes["min_samples"][0], np.linspace(2, 75, 50, dtype=int))


@pytest.mark.parametrize(("n_points", "n_features"), [(900, 2), (900, 37), (100, 20), (4, 2)])
def test_default_min_samples_rise_from_two_and_hold_twice_the_features(n_points, n_features):
    points = np.random.default_rng(0).normal(size=(n_points, n_features))
    (values,) = compute_axes(DBSCANGrid(), points)["min_samples"]
    assert (values[0], values[-1]) == (2, max(n_points // 4, 2 * n_features))
    assert 2 * n_features in values
    assert (np.diff(values) >= 0).all()


@pytest.mark.parametrize(
    ("points", "truth"),
    [
        make_moons(500, noise=0.07, random_state=0),
        make_circles(500, noise=0.05, factor=0.5, random_state=0),
        make_blobs(500, 40, centers=6, random_state=0),
        (np.repeat(np.eye(4), 60, axis=0), np.repeat(np.arange(4), 60)),
    ],
    ids=["moons", "circles", "40 features", "repeated points"],
)
def test_the_default_grid_holds_the_true_clusters_in_spite_of_a_far_point(points, truth):
    with_far_point = np.concatenate([points, np.full((1, points.shape[1]), 1e9)])
    labels = compute_labels(DBSCANGrid(), with_far_point)[::7, :-1]
    assert any(adjusted_rand_score(truth, row) > 0.98 for row in np.unique(labels, axis=0))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("eps", [None, "knee"])
@pytest.mark.parametrize("n_features", [1, 2])
def test_derived_eps_is_above_zero_where_nearly_all_points_are_equal(metric, eps, n_features):
    points = np.repeat([[1.0], [3.0]], [299, 1], axis=0) * np.arange(1, n_features + 1)
    values = compute_axes(DBSCANGrid(eps, metric=metric), points)["eps"]
    assert ((values > 1e-6) & (values < 100)).all()


def test_the_knee_is_one_eps_high_on_the_k_distance_curve():
    (eps,) = compute_axes(DBSCANGrid("knee", 5), BLOBS)["eps"][0]
    assert 0.7 < np.mean(compute_k_distances(BLOBS, 5, "euclidean") <= eps) < 0.97


@pytest.mark.parametrize("n_features", [1, 2])
def test_core_points_agree_with_the_labels_where_rounding_decides(n_features):
    points = np.random.default_rng(0).integers(0, 900 ** (1 / n_features), (300, n_features)) * 0.1
    for eps in (0.1, 0.2, 0.3):
        (labels,) = compute_labels(DBSCANGrid(eps, 2), points)
        np.testing.assert_array_equal(compute_core_mask(points, eps, 2, "euclidean"), labels >= 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"eps": [0.1, 0]}, "eps holds 0"),
        ({"eps": []}, "eps is empty"),
        ({"eps": "elbow"}, "eps is 'elbow'"),
        ({"min_samples": 2.5}, "min_samples holds 2.5"),
        ({"metric": "hamming"}, "choose one of euclidean"),
    ],
)
def test_a_bad_grid_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        DBSCANGrid(**arguments)


def test_a_grid_describes_itself_and_survives_pickling():
    grid = pickle.loads(pickle.dumps(DBSCANGrid(np.array([0.5, 1]), 4, metric="cosine")))
    assert repr(grid) == "DBSCANGrid(eps=[0.5, 1.0], min_samples=4, metric='cosine')"
    expected = {"kind": "dbscan", "eps": [0.5, 1.0], "min_samples": [4], "metric": "cosine"}
    assert json.loads(json.dumps(grid.settings())) == grid.settings() == expected


@pytest.mark.parametrize("n_features", [2, 10])
def test_the_layout_keeps_runs_few(n_features):
    grid, batch = DBSCANGrid(), Batch.of([make_blobs(1000, n_features, random_state=0)[0]])
    layout = grid.lay_out(batch)
    input_order_layout = Layout(layout.axes, np.arange(1000, dtype=np.int32))
    ordered_run_count, unordered_run_count = (
        len(grid.label(batch, candidate).labelings.label)
        for candidate in (layout, input_order_layout)
    )
    assert ordered_run_count < unordered_run_count / 3


def test_a_grid_whose_runs_are_written_in_several_rounds_gives_sklearns_labels():
    points = np.random.default_rng(0).normal(size=(3000, 2))
    eps = [0.05, 0.1, 0.15]
    labels = compute_labels(DBSCANGrid(eps, range(1, 3001)), points)
    expected = [DBSCAN(radius, min_samples=7).fit_predict(points) for radius in eps]
    np.testing.assert_array_equal(labels[6::3000], expected)
