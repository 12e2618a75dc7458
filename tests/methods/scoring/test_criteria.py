import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score, silhouette_score

from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.labelings import Cells, Labelings
from sweepengine.methods.scoring.criteria import compute_criteria, is_estimated

SILHOUETTES = ["silhouette", "silhouette_without_noise"]
NAMES = [*SILHOUETTES, "calinski_harabasz", "davies_bouldin"]


def score(points, cells, names=NAMES, *, order=None, exact=True):
    """Each criterion's value for each cell's labels."""
    batch = Batch.of([points])
    if order is None:
        order = np.argsort(points[:, 0], kind="stable").astype(np.int32)
    encoded = Cells.from_labels(cells, order)
    scores = compute_criteria(names, batch, order, encoded.labelings, exact=exact)
    return {name: values[encoded.index[0]] for name, values in scores.items()}


def is_scorable(labels):
    return 2 <= len(set(labels)) < len(labels)


def compute_reference_silhouette(points, labels):
    # scikit-learn's own distances lose half their digits between near points.
    if not is_scorable(labels):
        return np.nan
    return silhouette_score(cdist(points, points), labels, metric="precomputed")


def assert_true_silhouettes(points, cells):
    scores = score(points, cells, SILHOUETTES)
    for cell, labels in enumerate(cells):
        is_clustered = labels >= 0
        expected = [
            compute_reference_silhouette(points, labels),
            compute_reference_silhouette(points[is_clustered], labels[is_clustered])
            * is_clustered.mean(),
        ]
        actual = [scores[name][cell] for name in SILHOUETTES]
        assert actual == pytest.approx(expected, abs=1e-9, rel=0, nan_ok=True)


def make_labeled_points(n_points=150, n_features=2):
    return make_blobs(n_points, n_features, centers=4, cluster_std=0.6, random_state=0)


def compute_dbscan_cells(points):
    settings = [(eps, min_samples) for eps in (0.2, 0.4, 0.8, 2) for min_samples in (1, 2, 5, 12)]
    return [
        DBSCAN(eps, min_samples=min_samples).fit_predict(points) for eps, min_samples in settings
    ]


@st.composite
def generate_quantized_cases(draw):
    """Points with many ties and duplicates, and labelings that drift, merge and start afresh."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_points, n_features = draw(st.integers(3, 80)), draw(st.sampled_from([1, 2, 3, 70]))
    points = rng.integers(0, draw(st.sampled_from([2, 5, 1000])), (n_points, n_features)) * 0.1
    points[0] = -1
    labels, cells = np.full(n_points, -1), []
    for share in draw(st.lists(st.sampled_from([0, 0.05, 0.5, 1]), min_size=1, max_size=6)):
        fresh = rng.integers(-1, rng.integers(n_points) + 1, n_points)
        merged = np.where(labels == rng.choice(labels), rng.choice(labels), labels)
        labels = np.where(rng.random(n_points) < share, fresh, merged)
        cells.append(labels)
    return points, cells


@given(generate_quantized_cases())
def test_silhouettes_equal_scikit_learns_with_ties_and_duplicates(case):
    assert_true_silhouettes(*case)


@pytest.mark.parametrize("n_features", [1, 2, 5])
@pytest.mark.parametrize(
    ("name", "reference", "tolerance"),
    [
        ("silhouette", silhouette_score, 1e-9),
        ("calinski_harabasz", calinski_harabasz_score, 1e-9),
        # scikit-learn finds a singleton up to 1e-7 away from its own centroid.
        ("davies_bouldin", davies_bouldin_score, 1e-6),
    ],
)
def test_a_dbscan_grid_scores_as_in_scikit_learn(n_features, name, reference, tolerance):
    points, _ = make_labeled_points(n_features=n_features)
    cells = compute_dbscan_cells(points)
    expected = [reference(points, labels) if is_scorable(labels) else np.nan for labels in cells]
    actual = score(points, cells, [name])[name]
    assert actual == pytest.approx(expected, rel=tolerance, abs=tolerance, nan_ok=True)


@pytest.mark.parametrize("distance", [1e4, 1e9, 1e37, 1e100])
def test_a_far_outlier_costs_the_silhouettes_no_precision(distance):
    points, _ = make_labeled_points()
    points[7] = distance
    cells = compute_dbscan_cells(make_labeled_points()[0])[::3]
    assert_true_silhouettes(points, cells + [np.where(points[:, 0] > 99, -1, c + 1) for c in cells])


def test_tight_clusters_that_are_split_cost_the_silhouettes_no_precision():
    rng = np.random.default_rng(0)
    centre, half = rng.integers(0, 3, 120), rng.integers(0, 2, 120)
    points = centre[:, None] + 1e-12 * (rng.normal(size=(120, 2)) + half[:, None])
    assert_true_silhouettes(points, [centre, 2 * centre + half, 2 * centre + half - 1])


@pytest.mark.parametrize("outlier", [5, 1e7])
def test_a_score_is_the_same_bits_whatever_is_scored_with_it(outlier):
    points, _ = make_labeled_points()
    points[7] = outlier
    cells = compute_dbscan_cells(points)
    together, backwards = score(points, cells), score(points, cells[::-1])
    for name in NAMES:
        alone = [score(points, [labels], [name])[name][0] for labels in cells]
        np.testing.assert_array_equal(together[name], alone)
        np.testing.assert_array_equal(backwards[name][::-1], alone)


def test_equal_partitions_tie_whatever_their_numbers():
    points, labels = make_labeled_points()
    scores = score(points, [labels, 140 - 7 * labels, labels - 1])
    for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
        assert len(set(scores[name])) == 1


def test_silhouettes_are_the_same_bits_in_any_order_of_points():
    points, _ = make_labeled_points()
    cells = compute_dbscan_cells(points)
    order = np.random.default_rng(0).permutation(len(points)).astype(np.int32)
    shuffled = score(points, cells, SILHOUETTES, order=order)
    np.testing.assert_equal(shuffled, score(points, cells, SILHOUETTES))


@pytest.mark.parametrize(("factor", "shift"), [(1e-12, 0), (1e-200, 0), (1e200, 0), (1, 1e12)])
def test_scores_do_not_depend_on_the_unit(factor, shift):
    points = np.round(make_labeled_points()[0] * 1024) / 1024
    cells = compute_dbscan_cells(points)
    expected, actual = score(points, cells), score(points * factor + shift, cells)
    for name in NAMES:
        assert actual[name] == pytest.approx(expected[name], rel=1e-9, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize("n_features", [1, 2])
def test_series_of_a_batch_score_as_they_do_alone(n_features):
    series = [make_labeled_points(n_points, n_features)[0] for n_points in (40, 9, 90)]
    grids = [compute_dbscan_cells(series[0]), [], compute_dbscan_cells(series[2])]
    orders = [np.argsort(points[:, 0], kind="stable").astype(np.int32) for points in series]
    series_labelings = [
        Cells.from_labels(*pair).labelings for pair in zip(grids, orders, strict=True)
    ]
    together = compute_criteria(
        NAMES,
        Batch.of(series),
        np.concatenate(orders),
        Labelings.concatenate(series_labelings),
        exact=True,
    )
    alone = [
        compute_criteria(NAMES, Batch.of([points]), order, labelings, exact=True)
        for points, order, labelings in zip(series, orders, series_labelings, strict=True)
    ]
    for name in NAMES:
        np.testing.assert_array_equal(together[name], np.concatenate([s[name] for s in alone]))


def test_one_group_or_all_singletons_have_no_score():
    points, _ = make_labeled_points(10)
    scores = score(points, [np.zeros(10, int), np.full(10, -1), np.arange(10)])
    assert np.isnan(list(scores.values())).all()


def test_groups_without_spread_get_the_best_scores():
    labels = np.repeat([0, 1, -1], 7)
    scores = score(np.c_[labels * 0.1, labels * 0.7], [labels])
    assert [scores[name][0] for name in NAMES] == pytest.approx([1, 2 / 3, np.inf, 0])


@pytest.mark.parametrize("n_features", [1, 2, 6])
def test_davies_bouldin_of_hundreds_of_groups_equals_scikit_learns(n_features):
    points = np.random.default_rng(0).normal(size=(1500, n_features))
    eps = np.median(np.sort(cdist(points, points))[:, 1]) * 1.001
    cells = [DBSCAN(eps, min_samples=min_samples).fit_predict(points) for min_samples in (1, 2)]
    expected = [davies_bouldin_score(points, labels) for labels in cells]
    assert min(map(max, cells)) > 64
    assert score(points, cells)["davies_bouldin"] == pytest.approx(expected, rel=1e-4)


def test_davies_bouldin_skips_groups_with_the_same_centroid():
    points = np.array([[-1.0], [1], [-3], [3], [8], [10]])
    labels = np.array([0, 0, -1, -1, 1, 1])
    actual = score(points, [labels])["davies_bouldin"][0]
    assert actual == pytest.approx(davies_bouldin_score(points, labels))


def test_a_large_series_is_estimated_closely_unless_exact_is_asked_for():
    points, labels = make_labeled_points(20_001)
    cells = [labels, labels - 1]
    exact, estimate = (score(points, cells, SILHOUETTES, exact=flag) for flag in (True, False))
    np.testing.assert_equal(score(points, cells, SILHOUETTES, exact=False), estimate)
    for name in SILHOUETTES:
        assert 1e-7 < np.abs(estimate[name] - exact[name]).max() < 0.015


def test_the_sample_holds_each_cluster_in_its_true_share():
    # Silhouettes are near 1 and 0.5 here, so a random sample would err by 0.004.
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=20_001)
    points = rng.normal(size=(len(labels), 2)) * np.where(labels, 1, 0.01)[:, None]
    points[:, 0] += 3.5 * labels
    exact, estimate = (score(points, [labels], exact=flag)["silhouette"] for flag in (True, False))
    assert estimate == pytest.approx(exact, abs=0.001)


def test_only_silhouettes_of_large_series_with_several_features_are_estimated():
    assert all(is_estimated(name, 20_001, 2, exact=False) for name in SILHOUETTES)
    assert not is_estimated("silhouette", 20_000, 2, exact=False)
    assert not is_estimated("silhouette", 10**6, 1, exact=False)
    assert not is_estimated("silhouette", 10**6, 2, exact=True)
    assert not is_estimated("davies_bouldin", 10**6, 2, exact=False)


def test_an_unknown_criterion_is_refused_with_the_choices():
    points, labels = make_labeled_points(10)
    with pytest.raises(
        InputError, match=r"'silouette' is unknown; choose from auto, silhouette, .*dbcv"
    ):
        score(points, [labels], ["silouette"])


def test_millions_of_runs_score_as_a_few_do():
    points, _ = make_labeled_points(64)
    order = np.arange(64, dtype=np.int32)
    cells, repeats = [order % k - 1 for k in (3, 4, 9)], 25_000
    label = np.tile(np.concatenate(cells), repeats)
    offset = np.arange(0, len(label) + 1, 64)
    runs = Labelings(np.array([0, 3 * repeats]), offset, np.ones_like(label), label)
    actual = compute_criteria(["silhouette"], Batch.of([points]), order, runs, exact=True)
    expected = np.tile(score(points, cells)["silhouette"], repeats)
    np.testing.assert_array_equal(actual["silhouette"], expected)


def test_dbcv_prefers_the_true_clusters_to_shuffled_ones():
    points, labels = make_labeled_points()
    true, shuffled = score(points, [labels, labels[::-1]], ["dbcv"])["dbcv"]
    assert true > 0 > shuffled
