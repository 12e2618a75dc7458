import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from sweepengine.methods.batch import Batch
from sweepengine.methods.grids.dbscan import DBSCANGrid
from sweepengine.methods.labelings import Cells
from sweepengine.methods.scoring.dbcv import compute_dbcv
from tests.samples import expanded


def build_reference_tree(points):
    """The matrix of mutual reachability, Prim's edges, and the longest edge on every path."""
    distances = cdist(points, points)
    core = np.sort(distances)[:, min(3, len(points) - 1)]
    reach = np.maximum(distances, np.maximum.outer(core, core))
    joined, edges, longest = [0], [], np.zeros_like(reach)
    unvisited = list(range(1, len(points)))
    while unvisited:
        candidate_distances = reach[np.ix_(unvisited, joined)]
        row, column = np.unravel_index(candidate_distances.argmin(), candidate_distances.shape)
        new, old = unvisited.pop(row), joined[column]
        path = np.maximum(longest[old, joined], reach[new, old])
        longest[new, joined] = longest[joined, new] = path
        joined.append(new)
        edges.append((new, old))
    return reach, np.array(edges), np.maximum(longest, np.diag(core))


def compute_reference_dbcv(tree, labels):
    reach, edges, longest = tree
    clusters = [labels == label for label in set(labels) - {-1}]
    if len(clusters) < 2:
        return np.nan
    within = edges[labels[edges[:, 0]] == labels[edges[:, 1]]]
    inner = np.bincount(within.ravel(), minlength=len(labels)) > 1
    internals = [members & inner if (members & inner).any() else members for members in clusters]
    total = 0.0
    for members, internal in zip(clusters, internals, strict=True):
        sparseness = longest[np.ix_(internal, internal)].max()
        separation = reach[np.ix_(internal, np.any(internals, axis=0) & ~members)].min()
        weight = min(members.sum(), 10 * ((labels >= 0) & ~members).sum())
        total += weight * (separation - sparseness) / (max(separation, sparseness) or 1)
    return total / len(labels)


def compute_scores(points, labelings, seed=0):
    order = np.random.default_rng(seed).permutation(len(points)).astype(np.int32)
    cells = Cells.from_labels(map(np.asarray, labelings), order)
    return compute_dbcv(Batch.of([points]), order, cells.labelings)[cells.index[0]]


def assert_equals_oracle(points, labelings):
    tree = build_reference_tree(points)
    expected = [compute_reference_dbcv(tree, labels) for labels in labelings]
    np.testing.assert_allclose(compute_scores(points, labelings), expected, atol=1e-12)


def make_blobs_and_labelings(n_features, n_points=450):
    points, truth = make_blobs(n_points, n_features, centers=5, random_state=1)
    radii = np.quantile(np.sort(cdist(points, points))[:, 4], [0.1, 0.4, 0.7, 0.95])
    dbscan_labelings = [
        DBSCAN(eps, min_samples=m).fit_predict(points) for eps in radii for m in (1, 5)
    ]
    small_cluster = (np.arange(n_points) == points[:, 0].argmax()).astype(int)
    return points, [*dbscan_labelings, truth, truth % 2 * 7, small_cluster]


@pytest.mark.parametrize("n_features", [1, 2, 3, 20])
def test_scores_equal_the_oracle(n_features):
    assert_equals_oracle(*make_blobs_and_labelings(n_features))


@given(
    n_points=st.integers(3, 200),
    n_features=st.integers(1, 3),
    levels=st.sampled_from([2, 6, 40, 10_000]),
    seed=st.integers(0, 1000),
)
def test_ties_duplicates_and_scattered_labels_equal_the_oracle(n_points, n_features, levels, seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(levels, size=(n_points, n_features))
    scattered = [rng.integers(-1, top, n_points) for top in (2, n_points)]
    assert_equals_oracle(points.astype(float), [*scattered, points[:, 0] * 4 // levels - 1])


def test_fewer_than_two_clusters_have_no_score():
    points = np.arange(5.0)[:, None]
    assert np.isnan(compute_scores(points, [[-1] * 5, [0] * 5, [3, -1, 3, -1, 3]])).all()


@pytest.mark.parametrize("n_features", [1, 8])
def test_a_score_ignores_the_other_labelings_and_the_order(n_features):
    points, labelings = make_blobs_and_labelings(n_features, 200)
    alone = [compute_scores(points, [labels], seed=1)[0] for labels in labelings]
    np.testing.assert_array_equal(compute_scores(points, labelings), alone)


def test_a_score_ignores_the_other_series():
    series = [make_moons(n, noise=0.05, random_state=0) for n in (90, 130)]
    orders = [np.arange(len(truth), dtype=np.int32) for _, truth in series]
    cells = [Cells.from_labels([s[1]], order) for s, order in zip(series, orders, strict=True)]
    batch = Batch.of([points for points, _ in series])
    together = compute_dbcv(batch, np.concatenate(orders), Cells.concatenate(cells).labelings)
    assert together.tolist() == [compute_scores(points, [truth])[0] for points, truth in series]


@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e200])
def test_a_score_ignores_the_unit(scale):
    points, labelings = make_blobs_and_labelings(2, 150)
    np.testing.assert_allclose(
        compute_scores(points * scale, labelings), compute_scores(points, labelings)
    )


@pytest.mark.parametrize(
    "shape",
    [
        make_moons(400, noise=0.05, random_state=0),
        make_circles(500, noise=0.04, factor=0.5, random_state=0),
    ],
    ids=["moons", "circles"],
)
def test_the_best_dbscan_cell_finds_shapes_that_are_not_round(shape):
    points, truth = shape
    grid, batch = DBSCANGrid(), Batch.of([points])
    layout = grid.lay_out(batch)
    labelings = grid.label(batch, layout).labelings
    best = np.nanargmax(compute_dbcv(batch, layout.order, labelings))
    labels = expanded(labelings, best, layout.order)
    clustered = labels >= 0
    assert clustered.mean() > 0.9
    assert adjusted_rand_score(truth[clustered], labels[clustered]) == 1
