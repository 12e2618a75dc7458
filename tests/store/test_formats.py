"""Stores that a release wrote. Never regenerate the archives: later releases must open them.

Until its release, `python -m tests.store.write_fixture` writes the archive of the latest format.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.cluster import DBSCAN
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture

import sweepengine as se
from tests.samples import assert_same_results

STEPS = np.arange(60)
WAVE = (STEPS * 37 % 23) / 4 + STEPS / 10 + np.where(STEPS == 30, 60, 0)
DATA = {
    "dated": pd.Series(
        np.where(STEPS == 4, np.nan, WAVE), pd.date_range("2020-01-01", periods=60, tz="UTC")
    ),
    "aged": pd.Series(WAVE[::-1], pd.Index(STEPS[::-1] / 2, name="age")),
    "table": np.c_[WAVE, STEPS * 11 % 17],
    "flat": np.ones(5),
}
SETTINGS = {
    "grids": [
        se.DBSCANGrid([0.1, 0.5], [2, 5]),
        se.KMeansGrid([2, 3]),
        se.HDBSCANGrid(5, 3),
        se.EstimatorGrid(
            GaussianMixture(2, random_state=0), {"covariance_type": ["full", "diag"]}, name="mix"
        ),
    ],
    "detrend": "linear",
    "criteria": ["davies_bouldin"],
}


@pytest.fixture
def store(tmp_path, request):
    number = getattr(request, "param", 1)
    shutil.unpack_archive(Path(__file__).with_name(f"format-{number}.zip"), tmp_path)
    return tmp_path


def read_format(store):
    return json.loads((store / "zarr.json").read_text())["attributes"]["sweepengine"]["format"]


every_format = pytest.mark.parametrize("store", [1, 2, 3], indirect=True)


@every_format
def test_a_released_store_opens_whole(store):
    result = se.open(store)
    assert result.best().status.tolist() == ["ok", "ok", "ok", "constant"]
    assert result.methods == ["dbscan", "kmeans", "hdbscan", "mix"]
    assert result.outliers(series=["dated", "aged"]).row.tolist() == [30, 29]
    for name in ("dated", "aged"):
        points = result.points(name)
        np.testing.assert_array_equal(points.value, DATA[name])
        assert (points.time == DATA[name].index).all()
    for name in ("dated", "aged", "table"):
        points = result.prepared(name)
        for method in result.methods:
            for cell in result.scores(name, method=method).to_dict("records"):
                axes = {"eps", "min_samples", "k", "min_cluster_size", "covariance_type"} & set(
                    cell
                )
                labels = result.labels(name, method=method, **{axis: cell[axis] for axis in axes})
                labels = labels[labels != -2]
                score = silhouette_score(points, labels) if len(set(labels)) > 1 else np.nan
                assert cell["silhouette"] == pytest.approx(score, abs=1e-9, nan_ok=True)
                if method == "dbscan":
                    model = DBSCAN(cell["eps"], min_samples=cell["min_samples"])
                    assert (labels == model.fit_predict(points)).all()
    assert xr.open_zarr(store).load().series.values.tolist() == list(DATA)
    assert se.verify(store).series == []


@every_format
def test_a_released_store_knows_its_series_and_takes_more(store):
    settings = SETTINGS | {"grids": SETTINGS["grids"][:3]}
    summary = se.sweep(DATA | {"new": WAVE}, store=store, **settings).summary
    assert (summary.n_series, summary.n_swept) == (5, 1)


@every_format
def test_a_released_store_has_eps_input_and_takes_more_preparations(store):
    before = se.open(store).best("dbscan")
    settings = SETTINGS | {"grids": SETTINGS["grids"][:1], "detrend": ["linear", None]}
    result, expected = (se.sweep(DATA, store=path, **settings) for path in (store, None))
    pd.testing.assert_frame_equal(
        result.best("dbscan", detrend="linear").drop(columns="detrend"), before
    )
    pd.testing.assert_frame_equal(
        result.scores(None, "dbscan", detrend=None), expected.scores(detrend=None)
    )
    points = result.points("aged")
    deviation = (points["value"] - points["trend"]).std(ddof=0)
    assert before["eps_input"][1] == pytest.approx(before["eps"][1] * deviation)


@every_format
def test_a_released_store_keeps_its_answers_when_one_of_its_series_grows(store):
    before = se.open(store)
    kept = before.points("aged"), before.scores("aged", method="mix"), before.labels("table", k=3)
    grown = DATA | {"dated": DATA["dated"].reindex(pd.date_range("2020", periods=70, tz="UTC"))}
    grown["dated"].iloc[60:] = WAVE[50:]
    result = se.sweep(grown, store=store, **SETTINGS)
    assert result.summary.n_swept == 1
    assert result.points("dated").equals(se.sweep(grown, **SETTINGS).points("dated"))
    pd.testing.assert_frame_equal(result.points("aged"), kept[0])
    pd.testing.assert_frame_equal(result.scores("aged", method="mix"), kept[1])
    assert (result.labels("table", k=3) == kept[2]).all()
    assert se.verify(store).series == []
    assert xr.open_zarr(store).load().length.values.tolist() == [70, 60, 60, 5]


@pytest.mark.parametrize("store", [2], indirect=True)
def test_a_format_2_store_has_its_events_winners_and_runs(store):
    result = se.open(store)
    events = result.events()[["series", "first_row", "kind"]].to_numpy().tolist()
    assert events == [["dated", 30, "spike"], ["aged", 29, "spike"]]
    assert result.best().structure[:3].tolist() == ["none"] * 3
    assert [run["n_swept"] for run in result.provenance()["runs"]] == [4, 1]


@pytest.mark.parametrize("store", [3], indirect=True)
def test_a_format_3_store_has_its_bands_and_the_first_run_of_each_event(store):
    result = se.open(store)
    outliers = result.outliers(series=["dated", "aged"])
    assert (outliers.value > outliers.upper).tolist() == [True, True]
    runs = result.provenance()["runs"]
    assert [(run["number"], run["added_row_count"]) for run in runs] == [(1, 0), (2, 5)]
    events = result.events(series=["dated", "aged"])
    assert events.first_seen.tolist() == [pd.Timestamp(run["started"]) for run in runs]
    assert result.events(series=["dated", "aged"], new=True).series.tolist() == ["aged"]


@pytest.mark.parametrize("store", [2], indirect=True)
def test_the_events_of_a_format_2_store_are_not_new_when_their_series_grows(store):
    later = pd.Series(WAVE[55:], pd.date_range("2020-03-01", periods=5, tz="UTC"))
    result = se.sweep({"dated": later}, store=store, **SETTINGS)
    is_stored_spike = "first_row <= 30 <= last_row"
    assert result.events(series="dated").query(is_stored_spike).first_seen.isna().tolist() == [True]
    assert result.events(new=True).query(is_stored_spike).empty


@every_format
def test_a_series_can_be_removed_from_a_released_store(store):
    before = se.open(store).points("aged"), se.open(store).labels("table", k=3)
    assert se.remove_series(store, "dated") == ["dated"]
    pd.testing.assert_frame_equal(se.open(store).points("aged"), before[0])
    assert (se.open(store).labels("table", k=3) == before[1]).all()
    assert se.verify(store).series == []


def test_a_format_1_store_says_that_no_events_were_sought(store):
    with pytest.warns(UserWarning, match="replace"):
        assert se.open(store).events().empty


def test_replace_gives_the_series_of_a_format_1_store_the_answers_of_a_new_one(store):
    result = se.sweep(DATA, store=store, replace=True, **SETTINGS)
    assert result.summary.n_swept == 3
    assert_same_results(result, se.sweep(DATA, **SETTINGS))
    assert se.sweep(DATA, store=store, replace=True, **SETTINGS).summary.n_swept == 0


def test_verify_leaves_a_sound_format_1_store_as_it_is_and_repairs_a_damaged_one(store):
    scores = se.open(store).scores("aged", method="dbscan").silhouette
    assert (se.verify(store).series, read_format(store)) == ([], 1)
    (store / "dbscan_silhouette/c.0.0.0").write_bytes(b"rot")
    assert "aged" in se.verify(store).repaired
    assert se.open(store).scores("aged", method="dbscan").silhouette.equals(scores)


@every_format
def test_the_first_write_migrates_the_metadata_to_the_latest_format(store, tmp_path_factory):
    fresh_store = tmp_path_factory.mktemp("fresh")
    se.sweep(DATA, store=fresh_store, **SETTINGS)
    se.sweep(DATA, store=store, **SETTINGS)
    assert read_format(store) == read_format(fresh_store) == 3
    assert set(xr.open_zarr(store).load().variables) == set(xr.open_zarr(fresh_store).variables)
    assert se.verify(store).restored == []


@pytest.mark.parametrize("store", [2], indirect=True)
@pytest.mark.parametrize("key", ["zarr.json", "length/zarr.json", "_sweepengine/catalog"])
def test_verify_migrates_a_format_2_store_only_to_repair_it(store, key):
    assert (se.verify(store).restored, read_format(store)) == ([], 2)
    (store / key).write_bytes(b"corrupt")
    assert (se.verify(store).restored, read_format(store)) == ([key], 3)
    assert xr.open_zarr(store).load().length.values.tolist() == [60, 60, 60, 5]


def test_a_store_of_a_newer_format_is_refused(store):
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["sweepengine"] = {"format": 4}
    (store / "zarr.json").write_text(json.dumps(root))
    for use in (se.open, se.verify, lambda path: se.sweep(DATA, store=path)):
        with pytest.raises(se.StoreError, match=r"format 4.*upgrade sweepengine"):
            use(store)
