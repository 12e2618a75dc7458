import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweepengine as se
from tests.samples import plan_only


def test_an_exact_name_wins_over_a_pattern(result):
    assert result.best(series="calm*").series.tolist() == ["calm*"]
    assert result.best(series=["c?lm*", "spiky"]).series.tolist() == ["spiky", "calm*", "calm2"]


def test_status_gives_reasons_and_filters_other_queries(result):
    flat = result.status(status="constant")
    assert flat[["series", "n_rows"]].to_numpy().tolist() == [["flat", 9]]
    assert "the same" in flat.reason[0]
    assert "flat" not in set(result.best(status="ok").series)
    assert not result.points("flat").outlier.any()
    assert "5 ok, 1 constant" in repr(result)


def test_the_dataset_is_lazy_and_indexed_by_name(result):
    scores = result.dataset.kmeans_silhouette.sel(series="regimes")
    assert scores.chunks and result.dataset.chunks
    assert scores.values.tolist() == result.scores("regimes", "kmeans").silhouette.tolist()


def test_gridded_input_is_filtered_by_its_coordinates():
    values = np.random.default_rng(0).normal(size=(80, 3, 2))
    values[5, 1, 0] = 40
    coords = {"time": np.arange(80), "lat": np.float32([10.1, 20.1, 30.1]), "site": ["a", "b"]}
    field = xr.DataArray(values, coords, name="heat", attrs={"units": "K"})
    result = se.sweep(field, se.KMeansGrid(2), progress=False)
    assert result.best(where={"lat": (15, 40), "site": "b"}).lat.round().tolist() == [20, 30]
    found = result.outliers(where={"lat": 20.1}, sensitivity=0.5)
    assert found[["row", "site", "unit"]].to_numpy().tolist() == [[5, "a", "K"]]
    with pytest.raises(se.InputError, match="lat, site"):
        result.best(where={"lon": 0})
    with pytest.raises(se.InputError, match=r"No series lies at lat=50..60.*10.1 to 30.1"):
        result.outliers(where={"lat": (50, 60)})


def test_an_open_result_sees_later_series_and_warns_of_unfinished_ones(tmp_path):
    values, store = np.r_[np.linspace(0, 1, 99), 50], tmp_path / "run.zarr"
    result = se.sweep({"a": values}, se.KMeansGrid(2), store=store, progress=False)
    se.sweep({"<b>": values}, se.KMeansGrid(2), store=store, progress=False)
    assert result.outliers().series.tolist() == ["a", "<b>"]

    plan_only({"c": values}, se.KMeansGrid(2), store=store, progress=False)
    for query in (result.best, result.outliers, result.to_xarray):
        with pytest.warns(se.UnfinishedWarning, match="1 series pending") as caught:
            query()
        assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        assert len(result.outliers(status="ok")) == len(result.best(series=["a", "<b>"])) == 2
        assert result.status().n_points.tolist() == [100, 100, pd.NA]
    assert "1 pending" in repr(result) and "in 2 of 2 judged series" in repr(result)
    with pytest.raises(se.InputError, match="pending"):
        result.labels("c")


def test_a_stream_is_the_table_in_frames_of_whole_series(result, monkeypatch):
    monkeypatch.setattr("sweepengine.query.streaming._VALUES_PER_FRAME", 200)
    frames = list(result.stream("cleaned", ["regimes", "calm?"]))
    assert len(frames) > 1
    whole = pd.concat(frames, ignore_index=True)
    pd.testing.assert_frame_equal(whole, result.cleaned(["regimes", "calm?"]))


def test_every_table_says_when_the_silhouette_is_estimated():
    points = np.random.default_rng(0).normal(size=(20_001, 2))
    result = se.sweep({"big": points, "small": points[:50]}, se.KMeansGrid(2), progress=False)
    assert result.best().estimated.tolist() == [True, False]
    for table in (result.scores("big"), result.top("big"), result.common_best()):
        assert table.estimated.all()
    assert "estimated from a sample in 1 series" in result._repr_html_()


def test_default_queries_load_no_heavy_library_and_write_nothing(data, tmp_path):
    se.sweep(data, store=tmp_path / "run.zarr", progress=False)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    script = (
        "import sys, sweepengine as se; r = se.open(sys.argv[1]);"
        "r.best(), r.outliers(), r.ranking(), r.points('blobs'), r.scores('spiky'), repr(r);"
        "print(*{'numba', 'sklearn', 'xarray', 'zarr', 'dask'} & set(sys.modules))"
    )
    assert not subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "run.zarr"]
    ).strip()
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_a_series_is_found_by_the_key_it_was_given():
    data = {("site", 1): np.arange(5.0), 7: np.arange(6.0), 2.5: np.arange(7.0)}
    result = se.sweep(data, se.KMeansGrid(2), progress=False)
    assert [len(result.points(key)) for key in data] == [5, 6, 7]
