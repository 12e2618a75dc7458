import json
import pickle
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.grids.kmeans import KMeansGrid
from tests.samples import expanded


def sweep(grid, *series):
    """Series × cells of labels in input order."""
    batch = Batch.of([np.asarray(points, float).reshape(len(points), -1) for points in series])
    layout = grid.lay_out(batch)
    cells = grid.label(batch, layout)
    return [
        [expanded(cells.labelings.of_series(s), j, layout.order[span]) for j in cells.index[s]]
        for s, span in enumerate(batch.spans())
    ]


def compute_inertia(points, labels):
    offsets = [points[labels == c] - points[labels == c][0] for c in np.unique(labels)]
    return sum(((part - part.mean(axis=0)) ** 2).sum() for part in offsets)


def compute_min_inertias(values, max_k):
    """For k = 1 to `max_k`, by the textbook programme over all pairs of cuts."""
    values = np.sort(values)
    cost = np.full((len(values) + 1,) * 2, np.inf)
    for start, stop in combinations(range(len(values) + 1), 2):
        offsets = values[start:stop] - values[start]
        cost[start, stop] = offsets @ offsets - offsets.sum() ** 2 / len(offsets)
    best, minima = cost[0], []
    for _ in range(max_k):
        minima.append(best[-1])
        best = np.minimum(best, (best[:, None] + cost).min(axis=0))
    return minima


def assert_optimal(series, max_k):
    for values, cells in zip(series, sweep(KMeansGrid(range(1, max_k + 1)), *series), strict=True):
        actual = [compute_inertia(values, labels) for labels in cells]
        np.testing.assert_allclose(actual, compute_min_inertias(values, max_k), rtol=1e-10)
        for k, labels in enumerate(cells, 1):
            ascending = labels[np.argsort(values)]
            assert set(np.diff(ascending)) <= {0, 1}
            assert (ascending[0], ascending[-1]) == (0, min(k, len(set(values))) - 1)


@given(st.lists(st.lists(st.integers(0, 25), min_size=3, max_size=40), min_size=1, max_size=3))
def test_one_feature_reaches_the_optimum_among_tied_values(series):
    assert_optimal([np.array(values, float) for values in series], 12)


@pytest.mark.parametrize(("level", "unit"), [(0, 1), (1e12, 1), (0, 1e-12)])
def test_one_feature_reaches_the_optimum_in_any_unit(level, unit):
    assert_optimal([level + unit * np.random.default_rng(0).standard_t(2, 150)], 20)


def test_far_values_do_not_blur_the_clusters_of_the_others():
    rng = np.random.default_rng(0)
    assert_optimal([rng.choice([-1e12, 0, 1e9], 120) + rng.normal(size=120)], 12)
    assert_optimal([np.r_[rng.normal(size=100), 1e15, -1e30]], 12)


@pytest.mark.parametrize("n_features", [2, 9, 300])
def test_several_features_do_no_worse_than_scikit_learn(n_features):
    points, _ = make_blobs(200, n_features, centers=6, cluster_std=3, random_state=0)
    seeds = range(6)  # both searches are random, so either may be unlucky at one seed
    inertias = np.array([sweep(KMeansGrid(range(2, 11), seed=seed), points)[0] for seed in seeds])
    for k, k_inertias in enumerate(inertias.swapaxes(0, 1), 2):
        expected = [KMeans(k, n_init=10, random_state=seed).fit(points).inertia_ for seed in seeds]
        assert sum(compute_inertia(points, labels) for labels in k_inertias) <= sum(expected) * (
            1 + 1e-9
        )
        assert list(dict.fromkeys(k_inertias[0])) == list(range(k))


def test_every_point_ends_nearest_to_its_own_centroid():
    points = np.random.default_rng(0).random((5000, 2))
    labels = sweep(KMeansGrid(7, restarts=1), points)[0][0]
    centres = np.array([points[labels == c].mean(axis=0) for c in range(7)])
    assert (((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1) == labels).all()


@pytest.mark.parametrize("n_features", [1, 3, 200])
def test_a_cell_depends_on_neither_other_cells_nor_other_series_nor_the_unit(n_features):
    points, other = np.random.default_rng(0).integers(0, 2**12, (2, 90, n_features)) / 2**10
    alone = sweep(KMeansGrid(5), points)[0][0]
    for changed in (points, points + 1e12, points * 1e-200, points * 1e200):
        cells = sweep(KMeansGrid([9, 5, 2, 5]), other, changed)[1]
        np.testing.assert_array_equal([cells[1], cells[3]], [alone, alone])


@pytest.mark.parametrize("n_features", [1, 2, 200])
def test_few_distinct_points_get_a_cluster_each(n_features):
    truth = np.tile([0, 1, 2], 5)
    points = np.outer(truth, np.ones(n_features)) / 10
    single_cluster, *other_cells = sweep(KMeansGrid([1, 3, 4, 10**9]), points)[0]
    assert not single_cluster.any()
    np.testing.assert_array_equal(other_cells, [truth] * 3)


@pytest.mark.parametrize("n_points", [3, 15, 16, 17, 33])
def test_k_may_reach_the_number_of_points_whatever_the_last_tile_holds(n_points):
    points = np.random.default_rng(0).normal(size=(n_points, 3))
    almost, every = sweep(KMeansGrid([n_points - 1, n_points]), points)[0]
    assert almost.max() == n_points - 2
    np.testing.assert_array_equal(every, np.arange(n_points))


def test_a_far_point_takes_one_cluster_and_leaves_the_others_sharp():
    points, truth = make_blobs(300, 3, centers=4, cluster_std=0.1, random_state=0)
    points[0], truth[0] = 1e30, 4
    labels = sweep(KMeansGrid(5), points)[0][0]
    assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 5


def test_a_cell_is_the_same_beside_cells_that_are_searched_in_more_directions():
    points = np.random.default_rng(0).normal(size=(120, 80))
    together = sweep(KMeansGrid([30, 3, 13]), points)[0]
    for k, labels in zip([30, 3, 13], together, strict=True):
        np.testing.assert_array_equal(labels, sweep(KMeansGrid(k), points)[0][0])


def test_the_seed_and_the_restarts_steer_the_search():
    points = np.random.default_rng(0).normal(size=(300, 10))
    grids = [KMeansGrid(9, restarts=1, seed=seed) for seed in range(3)] + [
        KMeansGrid(9, restarts=50)
    ]
    *single, restarted = (compute_inertia(points, sweep(grid, points)[0][0]) for grid in grids)
    assert len(set(single)) == 3 and restarted < min(single)


def test_a_grid_describes_itself_and_survives_pickling():
    grid = pickle.loads(pickle.dumps(KMeansGrid(np.array([2, 4]), seed=np.int64(3))))
    assert repr(grid) == "KMeansGrid(k=[2, 4], seed=3)"
    assert (
        json.dumps(grid.settings()) == '{"kind": "kmeans", "k": [2, 4], "restarts": 10, "seed": 3}'
    )
    assert repr(KMeansGrid(name="again")) == "KMeansGrid(name='again')"


@pytest.mark.parametrize(
    "wrong", [{"k": 0}, {"k": 2.5}, {"k": []}, {"restarts": 0}, {"seed": -1}, {"seed": None}]
)
def test_a_wrong_argument_is_refused_by_name(wrong):
    with pytest.raises(InputError, match=f"^{next(iter(wrong))} "):
        KMeansGrid(**wrong)
