import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN
from sklearn.neighbors import LocalOutlierFactor

import sweepengine as se


def test_outliers_keep_their_rows_times_units_and_kinds(data, result):
    found = result.outliers(series="spiky")
    assert found.row.tolist() == [20, 21, 150]
    assert found.time.tolist() == data["spiky"].index[[20, 21, 150]].tolist()
    assert str(found.time.dt.tz) == "Europe/Paris"
    assert found.value.tolist() == [30, 31, -14]
    assert found.kind.tolist() == ["run", "run", "alone"]


@pytest.mark.parametrize("rule", [None, "noise", "centroid", "distant", "lof"])
def test_points_outliers_and_ranking_tell_one_story(result, rule):
    outliers, ranking = result.outliers(rule), result.ranking(rule).set_index("series")
    for name in result.series:
        flagged = result.points(name, rule).query("outlier")
        own = outliers[outliers.series == name]
        assert (own.row.tolist(), own.score.tolist()) == (flagged.row.tolist(), list(flagged.score))
        assert ranking.n_outliers.fillna(0)[name] == len(flagged)
    without_events = ranking[ranking.top_event_score.isna()]
    assert without_events.query("n_outliers > 0").top_score.is_monotonic_decreasing
    assert ranking.index[-1] == "flat"


def test_agreement_is_the_share_of_cells_that_set_a_point_apart(result):
    votes = []
    for k in (2, 3, 4, 6):
        labels = pd.Series(result.labels("spiky", k=k))
        votes.append(labels.map(labels.value_counts())[[20, 21, 150]] <= 2)
    found = result.outliers(series="spiky").agreement_kmeans
    assert found.tolist() == pytest.approx(np.mean(votes, axis=0), abs=0.006)


def test_sensitivity_moves_the_threshold_on_the_same_scores(result):
    points = result.points("spiky")
    expected = points.row[points.score > 1 / 3].tolist()
    assert result.outliers(series="spiky", sensitivity=3).row.tolist() == expected
    assert len(expected) > 3


def test_the_classic_rules_equal_scikit_learn(result, standardised):
    complete, points = standardised("blobs")
    rows, best = np.flatnonzero(complete), result.best("dbscan", series="blobs").iloc[0]
    noise = DBSCAN(best.eps, min_samples=best.min_samples).fit_predict(points) == -1
    assert result.outliers("noise", series="blobs").row.tolist() == rows[noise].tolist()
    strange = LocalOutlierFactor().fit_predict(points) == -1
    assert result.outliers("lof", series="blobs").row.tolist() == rows[strange].tolist()


def test_the_most_distant_points_are_measured_from_their_own_centroids(result, standardised):
    values = pd.Series(standardised("regimes")[1][:, 0])
    distances = (values - values.groupby(values > 0).transform("mean")).abs()
    found = result.outliers("distant", series="regimes", n=4)
    assert sorted(found.score) == pytest.approx(sorted(distances.nlargest(4)))


def test_a_spike_that_wins_a_cluster_of_its_own_is_still_far_from_a_centroid():
    values = np.random.default_rng(0).normal(size=400)
    values[40] = 50
    result = se.sweep(values, se.KMeansGrid(), progress=False)
    assert 1 in result.cluster_sizes()["size"].tolist()
    assert result.outliers("centroid").row.tolist() == [40]
    assert result.centroids(without_outliers=True).value.tolist() == pytest.approx(
        [np.delete(values, 40).mean()]
    )


@pytest.mark.parametrize(
    ("period", "rows"),
    [
        ({"end": "2024-01-01"}, [20, 21]),
        ({"start": "2024-01-01 21:00"}, [21, 150]),
        ({"start": "2024-01-01T20:00Z", "end": "2024-01"}, [21, 150]),
        ({"start": 2025}, []),
    ],
)
def test_a_period_is_read_in_the_series_zone_and_includes_its_last_day(result, period, rows):
    assert result.outliers(series="spiky", **period).row.tolist() == rows
    assert result.ranking(series="spiky", **period).n_outliers.tolist() == [len(rows)]


def test_a_table_without_outliers_keeps_its_columns(result):
    some, none = (result.outliers(series="blobs", sensitivity=s) for s in (1, 1e-9))
    assert none.empty and list(none) == list(some)
    assert {"x", "feature_score", "score"} <= set(some)


def test_cleaning_blanks_drops_or_bridges_only_the_outliers(data, result):
    blanked = data["spiky"].copy()
    blanked.iloc[[20, 21, 150]] = np.nan
    np.testing.assert_array_equal(result.cleaned("spiky").value, blanked)
    assert set(range(300)) - set(result.cleaned("spiky", how="drop").row) == {20, 21, 150}
    bridged = blanked.interpolate().where(data["spiky"].notna())
    np.testing.assert_allclose(result.cleaned("spiky", how="interpolate").value, bridged)


def test_a_detrended_series_shows_its_trend_and_predicts_along_it():
    values = np.arange(200) * 5 + np.random.default_rng(2).normal(size=200)
    values[60] += 30
    result = se.sweep(values, se.DBSCANGrid(1, 5), detrend="linear", progress=False)
    points = result.points()
    assert points.row[points.outlier].tolist() == [60]
    assert points.trend.tolist() == pytest.approx(np.arange(200) * 5, abs=1)
    assert result.predict(None, [500, 500], time=[100, 10]).tolist() == [0, -1]
    with pytest.raises(se.InputError, match="give a time"):
        result.predict(None, [500])


def test_series_among_peers_go_by_their_names():
    hosts = np.random.default_rng(3).normal(size=(40, 50))
    hosts[[4, 5]] += [[15], [-15]]
    data = {f"host{number}": values for number, values in enumerate(hosts)}
    found = se.sweep(data, se.KMeansGrid(2), peers=True, progress=False).outliers("distant", n=2)
    assert found.name.tolist() == ["host4", "host5"]
    assert found.kind.tolist() == ["alone", "alone"]
    assert list(found.columns) == ["series", "row", "name", "score", "kind", "agreement_kmeans"]


def test_a_wide_table_with_named_rows_keeps_its_features():
    table = pd.DataFrame(np.random.default_rng(3).normal(size=(9, 40)), list("abcdefghi"))
    points = se.sweep({"wide": table}, se.KMeansGrid(2), progress=False).points()
    assert points["39"].tolist() == table[39].tolist()


def test_the_ranking_says_where_the_strangest_outlier_is(data, result):
    ranking = result.ranking(series=["spiky", "calm2"]).set_index("series")
    top = ranking.loc["spiky"]
    assert (top.top_row, top.top_time, top.top_value) == (150, data["spiky"].index[150], -14)
    assert (top.n_outliers, top.n_events, top.longest_event) == (3, 2, 2)
    assert ranking.loc["calm2", ["top_row", "top_time", "top_value"]].isna().all()


def test_times_of_several_zones_are_one_column_of_dates(data):
    zones = {"paris": data["spiky"], "tokyo": data["spiky"].tz_convert("Asia/Tokyo")}
    found = se.sweep(zones, se.KMeansGrid(2), progress=False).outliers()
    assert str(found.time.dt.tz) == "UTC"
    assert found.time.tolist() == data["spiky"].index[[20, 21, 150] * 2].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rule": "sigma"}, "choose from score"),
        ({"threshold": 2}, "takes no threshold"),
        ({"rule": "distant", "n": 0}, "whole number"),
        ({"rule": "noise", "method": "kmeans"}, "takes a dbscan"),
        ({"sensitivity": 0}, "above 0"),
        ({"start": "01/02/2024"}, "2024-01-31"),
        ({"status": "done"}, "choose from ok"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(result, arguments, message):
    with pytest.raises(se.InputError, match=message):
        result.outliers(**arguments)
