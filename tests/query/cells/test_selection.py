import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.datasets import make_blobs

import sweepengine as se

USABLE = ["spiky", "regimes", "calm*", "calm2", "blobs"]


def test_the_reference_blobs_have_four_tied_winners():
    points = make_blobs(n_samples=300, centers=4, cluster_std=0.60, random_state=0)[0]
    grid = se.DBSCANGrid(np.linspace(0.05, 0.8, 20), np.linspace(2, 75, 50, dtype=int))
    result = se.sweep(points, grid, standardize=False, progress=False)
    best = result.best(criterion="silhouette").iloc[0]
    assert (best.eps, best.silhouette) == pytest.approx((0.760526, 0.672543), abs=1e-6)
    assert (best.min_samples, best.n_clusters, best.n_noise, best.ties) == (9, 4, 2, 4)
    assert np.flatnonzero(result.scores(criterion="silhouette")["best"]).tolist() == [
        905,
        906,
        955,
        956,
    ]
    as_printed = result.labels(eps=0.760526, min_samples=9)
    assert as_printed.tolist() == DBSCAN(best.eps, min_samples=9).fit_predict(points).tolist()


@pytest.mark.parametrize("name", ["spiky", "blobs"])
@pytest.mark.parametrize(
    ("criterion", "oracle"),
    [
        ("silhouette", metrics.silhouette_score),
        ("calinski_harabasz", metrics.calinski_harabasz_score),
    ],
)
def test_every_cell_equals_scikit_learn(result, standardised, name, criterion, oracle):
    complete, points = standardised(name)
    for cell in result.scores(name, method="dbscan", criterion=criterion).itertuples():
        expected = DBSCAN(cell.eps, min_samples=cell.min_samples).fit_predict(points)
        labels = result.labels(name, eps=cell.eps, min_samples=cell.min_samples)
        assert labels[complete].tolist() == expected.tolist()
        assert labels[~complete].tolist() == [-2]
        assert cell.n_noise == (expected == -1).sum()
        score = oracle(points, expected) if len(set(expected)) > 1 else np.nan
        assert getattr(cell, criterion) == pytest.approx(score, nan_ok=True)


@pytest.mark.parametrize(
    ("criterion", "limits"),
    [
        ("silhouette", {}),
        ("silhouette", {"min_clusters": 3, "max_clusters": 5}),
        ("silhouette", {"max_noise": 0.0}),
        ("davies_bouldin", {}),
    ],
)
def test_best_top_and_labels_agree_with_a_search_of_the_scores(result, criterion, limits):
    best = result.best(criterion=criterion, **limits).set_index("series")
    for name in USABLE:
        cells = result.scores(name, criterion=criterion)
        cells = cells[cells.n_noise <= limits.get("max_noise", 0.5) * len(result.prepared(name))]
        cells = cells[
            cells.n_clusters.between(limits.get("min_clusters", 1), limits.get("max_clusters", 999))
        ]
        merit = cells[criterion].round(11) * (-1 if criterion == "davies_bouldin" else 1)
        winner = cells.loc[merit.idxmax()].drop("best").dropna()
        assert best.loc[name, winner.index].tolist() == winner.tolist()
        assert best.loc[name, "ties"] == (merit == merit.max()).sum()
        top = result.top(name, 3, distinct=False, criterion=criterion, **limits)
        assert top[criterion].tolist() == pytest.approx(cells[criterion][merit.nlargest(3).index])
        params = winner.filter(["eps", "min_samples", "k"])
        chosen = result.labels(name, criterion=criterion, **limits)
        assert chosen.tolist() == result.labels(name, **params).tolist()


def test_a_criterion_computed_later_equals_the_one_from_the_sweep(data, result):
    grid = se.DBSCANGrid(eps=[0.02, 0.1, 0.3, 0.9], min_samples=[2, 4, 12])
    swept = se.sweep(data, grid, criteria=["dbcv"], progress=False)
    pd.testing.assert_frame_equal(result.best("dbscan", "dbcv"), swept.best("dbscan", "dbcv"))


def test_some_parameters_choose_the_best_cell_that_has_them(result):
    cells = result.scores("spiky", method="dbscan").query("min_samples == 12")
    eps = cells.eps[cells.auto.idxmax()]
    expected = result.labels("spiky", eps=eps, min_samples=12)
    assert result.labels("spiky", min_samples=12).tolist() == expected.tolist()


def test_an_edge_is_an_end_of_an_axis_that_could_go_further(result):
    cells = result.top("calm2", 99, method="kmeans", distinct=False)
    assert dict(zip(cells.k, cells.on_edge, strict=True)) == {2: 0, 3: 0, 4: 0, 6: 1}
    assert result.best("kmeans", series="calm2", min_clusters=5).on_edge.all()


def test_a_series_without_a_winner_says_why():
    values = {"a": np.arange(20.0)}
    result = se.sweep(values, [se.DBSCANGrid(99, 2), se.KMeansGrid(2)], progress=False)
    assert result.best("dbscan", "silhouette").status.tolist() == ["no scorable cell"]
    assert result.best(min_clusters=3).status.tolist() == ["no candidate"]
    assert result.outliers("noise").empty
    assert result.labels(eps=99).tolist() == [0] * 20
    with pytest.raises(se.InputError, match="no best cell"):
        result.labels(method="dbscan", criterion="silhouette")


def test_common_best_has_the_highest_mean_among_cells_that_serve_all(result):
    scores = pd.concat(result.scores(name, method="kmeans") for name in USABLE)
    means = scores.groupby("k").auto.mean().sort_values(ascending=False)
    common = result.common_best(method="kmeans", n=4)
    assert common.k.tolist() == means.index.tolist()
    assert common.auto.tolist() == pytest.approx(means.tolist())
    assert (common.n_served == 5).all() and common.same_grid.all()


def test_common_best_scores_derived_grids_at_their_nearest_cells(data):
    names = ["spiky", "regimes", "calm2"]
    result = se.sweep({name: data[name] for name in names}, se.DBSCANGrid(), progress=False)
    common, nearest = result.common_best().iloc[0], []
    for cells in map(result.scores, names):
        off = (cells.eps - common.eps).abs() + (cells.min_samples - common.min_samples).abs()
        nearest.append(cells.auto[off.idxmin()])
    assert common.auto == pytest.approx(np.mean(nearest))
    assert not common.same_grid


def test_an_estimators_choices_and_failed_cells_can_be_queried(data, standardised):
    params = {"n_clusters": [2, 500], "linkage": ["ward", "single"]}
    grid = se.EstimatorGrid(AgglomerativeClustering(), params, name="tree")
    result = se.sweep({"calm2": data["calm2"]}, grid, progress=False)
    cells = result.scores()
    assert cells.linkage.tolist() == ["ward", "single"] * 2
    assert cells.n_clusters.isna().tolist() == [False, False, True, True]
    expected = AgglomerativeClustering(2).fit_predict(standardised("calm2")[1])
    assert result.labels(n_clusters=2, linkage="ward").tolist() == expected.tolist()
    with pytest.raises(se.InputError, match="cell failed"):
        result.labels(n_clusters=500, linkage="ward")


def test_labels_that_were_not_kept_are_refused(data, result):
    grid = se.KMeansGrid(k=[2, 3, 4, 6])
    kept = se.sweep({"regimes": data["regimes"]}, grid, keep_labels="best", progress=False)
    assert kept.labels().tolist() == result.labels("regimes", method="kmeans").tolist()
    for query in (lambda: kept.labels(k=4), lambda: kept.best(criterion="dbcv")):
        with pytest.raises(se.InputError, match="keep_labels"):
            query()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"series": "spikey"}, "'spiky'"),
        ({"series": "calm?"}, "one series, not 2"),
        ({"series": "flat"}, "constant"),
        ({"method": "hdbscan"}, "dbscan, kmeans"),
        ({"eps": 0.2}, "0.1 and 0.3"),
        ({"epsilon": 0.1}, "dbscan has eps"),
        ({"criterion": "best"}, "davies_bouldin"),
    ],
)
def test_a_wrong_argument_is_answered_with_the_right_ones(result, arguments, message):
    with pytest.raises(se.InputError, match=message):
        result.labels(**{"series": "spiky", **arguments})


def test_a_row_of_best_names_its_cell(result):
    row = result.best(series="regimes").iloc[0]
    named = result.labels("regimes", **row[["method", "eps", "min_samples", "k"]])
    assert named.tolist() == result.labels("regimes").tolist()
