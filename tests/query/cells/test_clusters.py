import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, KMeans

import sweepengine as se

CELL = {"eps": 0.1, "min_samples": 12}


@pytest.mark.parametrize("name", ["spiky", "blobs"])
def test_roles_sizes_and_predictions_follow_scikit_learns_cores(data, result, standardised, name):
    complete, points = standardised(name)
    fitted = DBSCAN(**CELL).fit(points)
    cores, rows = fitted.core_sample_indices_, np.flatnonzero(complete)
    assert result.core_points(name, **CELL).row.tolist() == rows[cores].tolist()
    roles = result.roles(name, **CELL).role
    assert set(roles) == {"core", "border", "noise", "missing"}
    assert (roles[complete] == "noise").tolist() == (fitted.labels_ == -1).tolist()
    sizes = result.cluster_sizes(name, **CELL)["size"]
    assert sizes.tolist() == np.bincount(fitted.labels_ + 1).tolist()

    known = np.asarray(data[name]).reshape(len(complete), -1)[complete]
    new = known + np.random.default_rng(0).normal(0, 0.3, known.shape)
    distances = cdist((new - known.mean(0)) / known.std(0), points[cores])
    expected = np.where(distances.min(1) <= 0.1, fitted.labels_[cores][distances.argmin(1)], -1)
    assert result.predict(name, new, **CELL).tolist() == expected.tolist()


def test_k_means_predicts_its_own_labels_from_named_columns_in_any_order(data, result):
    predicted = result.predict("blobs", data["blobs"][["score", "x"]], k=4)
    assert predicted.tolist() == result.labels("blobs", k=4).tolist()
    with pytest.raises(se.InputError, match="points × 2"):
        result.predict("blobs", [[1, 2, 3]])


def test_centroids_are_in_the_inputs_units(data, result):
    means = data["blobs"].groupby(result.labels("blobs", k=4)).mean().drop(-2)
    np.testing.assert_allclose(result.centroids("blobs", k=4)[["x", "score"]], means)


def test_centroids_without_outliers_are_refitted(result):
    kept = result.points("spiky", k=2).dropna().query("not outlier")
    start = kept.groupby("label").value.mean().to_numpy()[:, None]
    expected = KMeans(2, init=start, tol=0).fit(kept[["value"]]).cluster_centers_[:, 0]
    refitted = result.centroids("spiky", k=2, without_outliers=True)
    assert refitted.value.tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["spiky", "blobs"])
def test_the_k_distance_curve_counts_the_point_itself(result, standardised, name):
    points = standardised(name)[1]
    np.testing.assert_allclose(result.prepared(name), points, atol=1e-12)
    curve = result.k_distances(name, k=5)
    expected = np.sort(np.sort(cdist(points, points), axis=1)[:, 4])
    np.testing.assert_allclose(curve.distance, expected, atol=1e-12)
    gap = pd.Series(np.linspace(expected[0], expected[-1], len(points)) - expected)
    assert curve["rank"][curve.knee].tolist() == [gap.idxmax()]


def test_k_means_predicts_noise_far_beyond_every_cluster(result):
    assert result.predict("regimes", [-30, 0.5, 30, 1e6], k=2).tolist() == [0, 1, 1, -1]


@pytest.mark.parametrize("query", ["centroids", "profiles"])
@pytest.mark.parametrize("choice", [{}, {"k": 3}, {"without_outliers": True}])
def test_many_series_are_summarised_as_each_alone(result, query, choice):
    table = getattr(result, query)(**choice)
    assert table.series.unique().tolist() == [name for name in result.series if name != "flat"]
    for name in ("spiky", "blobs"):
        alone = getattr(result, query)(name, **choice)
        own = table[table.series == name].reset_index(drop=True)
        pd.testing.assert_frame_equal(own[list(alone)], alone)
    assert getattr(result, query)(["flat"]).empty


def test_profiles_hold_each_features_median_and_spread(data, result):
    table, labels = data["blobs"].dropna(), result.labels("blobs", **CELL)
    labels = labels[table.index]
    groups = table[labels >= 0].groupby(labels[labels >= 0])
    expected = {
        "median": groups.median(),
        "spread": groups.quantile(0.75) - groups.quantile(0.25),
        "q25": groups.quantile(0.25),
        "std": groups.std(ddof=0),
        "difference": (groups.mean() - table.mean()) / table.std(ddof=0),
    }
    found = result.profiles("blobs", **CELL)
    assert found.feature.tolist() == ["x", "score"] * groups.ngroups
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values.to_numpy().ravel())
