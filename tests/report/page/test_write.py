import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.mixture import GaussianMixture

import sweepengine as se
from sweepengine import plot
from sweepengine.report.page import chart_data, findings, series_table, write
from tests.report.page.parsed_report import ParsedReport
from tests.samples import plan_only

SMALL_GRID = se.KMeansGrid(k=[2, 3])


@pytest.fixture
def parse_report(tmp_path):
    def write_and_parse(result, **options):
        plot.report(result, tmp_path / "report.html", **options)
        return ParsedReport(tmp_path / "report.html")

    return write_and_parse


@pytest.fixture(scope="module")
def page(fleet, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    plot.report(fleet, path)
    return ParsedReport(path)


def convert_to_milliseconds(times):
    return np.array(times, "datetime64[ms]").astype(np.int64).tolist()


def expand_runs(grid, key):
    cell_count = np.prod([axis["count"] if "count" in axis else len(axis) for axis in grid["axes"]])
    lengths = np.diff([*grid["runs"]["start"], cell_count]).astype(int)
    swept = np.array(grid["runs"]["clusters"]).repeat(lengths) >= 0
    return np.array(grid["runs"][key], float).repeat(lengths)[swept]


def test_every_series_has_its_curve_in_the_order_of_the_ranking(page, fleet, hosts):
    assert page.table["series"] == fleet.ranking()["series"].tolist()
    for name in hosts:
        series = page.get_series(name)
        (feature,) = series["features"]
        assert (feature["name"], feature["values"]) == ("cpu (%)", hosts[name].tolist())
        assert series["x"] == convert_to_milliseconds(hosts.index)
        assert series["labels"] == fleet.labels(name).tolist()


def test_outliers_and_events_have_their_times_and_values(page, fleet):
    outliers = page.get_series("db-01")["findings"]["outliers"]
    expected = fleet.outliers(series="db-01").sort_values("score", ascending=False)
    assert 123.45 in outliers["value"]
    assert outliers["x"] == convert_to_milliseconds(expected["time"])
    for key in ("value", "expected", "lower", "upper"):
        assert outliers[key] == expected[key].tolist()
    events, expected = (
        page.get_series("web-03")["findings"]["events"],
        fleet.events(series="web-03"),
    )
    expected = expected.sort_values("score", ascending=False)
    assert len(expected)
    assert events["start"] == convert_to_milliseconds(expected["start"])
    assert events["end"] == convert_to_milliseconds(expected["end"])
    assert events["peak_x"] == convert_to_milliseconds(expected["peak_time"])
    for key in ("kind", "peak_value", "expected", "ongoing"):
        assert events[key] == expected[key].tolist()
    assert page.get_series("db-01")["n_events"] == len(fleet.events("db-01"))


def test_a_series_that_fell_silent_before_the_period_still_has_its_gap(parse_report, hosts):
    data = {name: hosts[name] for name in hosts.columns[:3]} | {"gone": hosts["db-02"][:500]}
    page = parse_report(se.sweep(data, SMALL_GRID, progress=False), start="-1d")
    gone = page.get_series("gone")
    assert (gone["rank"], gone["n_points"], gone["findings"]["events"]["kind"]) == (1, 0, ["gap"])
    assert page.index["time_axes"][0]["extent"][1] == convert_to_milliseconds(hosts.index)[-1]


def test_each_cell_has_its_score_and_count_and_the_top_clusterings_are_those_of_top(page, fleet):
    series, top = page.get_series("db-02"), fleet.top("db-02", 3)
    for grid, method in zip(series["grids"], fleet.methods, strict=True):
        cells = fleet.scores("db-02", method)
        np.testing.assert_array_equal(expand_runs(grid, "score"), cells["auto"].round(3))
        np.testing.assert_array_equal(expand_runs(grid, "clusters"), cells["n_clusters"])
    assert [fleet.methods[index] for index in series["top"]["method"]] == top["method"].tolist()
    assert series["top"]["share"] == (100 * top["share"]).round().tolist()


def test_an_unjudged_series_has_a_reason_a_curve_and_no_counts(page):
    stuck = page.get_series("stuck")
    assert (stuck["judged"], stuck["n_outliers"], stuck["n_points"]) == (False, None, 672)
    assert stuck["note"] == "constant: every value is the same"
    assert set(stuck["features"][0]["values"]) == {3.14159}


def test_names_stay_text_and_nothing_is_loaded_from_elsewhere(page, marked_up_name):
    assert marked_up_name in page.get_texts("li")
    assert not page.get_texts("b")
    links = {
        attributes[key]
        for _, attributes, _ in page.elements
        for key in ("src", "href")
        if key in attributes
    }
    assert links == {"data:,", "#"}


def test_a_period_narrows_the_curves_and_the_findings(parse_report, fleet, hosts):
    page = parse_report(fleet, series=["db-01", "web-03"], start="2025-03-01", end="2025-03-04")
    assert page.table["series"] == ["web-03", "db-01"]
    assert page.get_series("db-01")["findings"] is None
    assert page.get_series("db-01")["x"] == convert_to_milliseconds(
        hosts["2025-03-01":"2025-03-04"].index
    )


def test_past_the_size_limit_those_ranked_first_keep_their_curves(
    parse_report, fleet, tmp_path, monkeypatch
):
    monkeypatch.setattr(chart_data, "_VALUES_PER_PACK", 3000)
    monkeypatch.setattr(
        write, "MAX_BYTES", len(write._compress_plotly()) + write._MARKUP_BYTES + 45_000
    )
    page = parse_report(fleet)
    assert (tmp_path / "report.html").stat().st_size < write.MAX_BYTES
    assert 3 < len(page.chart_records) < len(fleet.series)
    assert f"Only the {len(page.chart_records)} series ranked first" in "".join(page.get_texts("p"))
    assert len(parse_report(fleet, figures=100).chart_records) == len(fleet.series)


def test_past_the_band_limit_those_ranked_first_keep_their_bands(parse_report, fleet, monkeypatch):
    monkeypatch.setattr(chart_data, "_MAX_BAND_VALUES", 2 * 672)
    records = parse_report(fleet, figures=3).chart_records
    assert ["lower" in record["features"][0] for record in records] == [True, True, False]
    assert records[2]["is_band_omitted"]


def test_of_too_many_rows_and_findings_the_strongest_are_kept(parse_report, fleet, monkeypatch):
    monkeypatch.setattr(series_table, "MAX_ROWS", 3)
    monkeypatch.setattr(findings, "MAX_SERIES_FINDINGS", 2)
    page = parse_report(fleet, series="db-*", rule="distant", n=5, figures=0)
    assert len(page.table["series"]) == 3
    assert "hold 3 of the 15 series" in "".join(page.get_texts("p"))
    listed_rows = page.get_series("db-01")["findings"]["outliers"]["row"]
    outliers = fleet.outliers("distant", series="db-01", n=5)
    assert listed_rows == outliers.nlargest(2, "score")["row"].tolist()


def test_a_long_series_is_downsampled_without_losing_a_spike(parse_report):
    values = np.random.default_rng(0).normal(size=60_000).round(3)
    values[[777, 778, 43_210]] = 40, 30, -4.9
    series = parse_report(se.sweep({"a": values}, SMALL_GRID, progress=False)).get_series("a")
    assert len(series["rows"]) < series["n_rows"] == len(values)
    assert {777, 778, 43_210} <= set(series["rows"])
    assert series["features"][0]["values"] == values[np.array(series["rows"], int)].tolist()


def test_awkward_series_are_drawn_faithfully(parse_report, level):
    zoned = pd.date_range("2024-03-30", periods=200, freq="h", tz="Europe/Oslo", name="t")
    wide = np.random.default_rng(0).normal(size=(200, 9))
    wide[5, 8] = 90
    data = {
        "zoned": pd.Series(level, zoned),
        "ages": pd.Series(level, pd.Index(np.arange(200.0)[::-1] / 8, name="age")),
        "tiny": level * 1e-12,
        "offset": level + 1e12,
        "wide": wide,
        "infinite": np.append(level, np.inf),
        "empty": np.full(9, np.nan),
    }
    page = parse_report(se.sweep(data, SMALL_GRID, detrend="linear", progress=False))
    assert page.get_series("zoned")["x"] == convert_to_milliseconds(zoned.tz_localize(None))
    assert page.get_series("ages")["x"] == (np.arange(200) / 8).tolist()
    for name, step in (("tiny", 1e-15), ("offset", 1e-3)):
        drawn = np.array(page.get_series(name)["features"][0]["values"], float)
        np.testing.assert_allclose(drawn, data[name], 0, step)
    series = page.get_series("wide")
    outliers = series["findings"]["outliers"]
    assert outliers["value"][outliers["row"].index(5)] == 90
    assert outliers["feature"][outliers["row"].index(5)] == series["features"][-1]["name"]
    assert len(series["plane"]["x"]) == 200
    assert "row 200 is infinite" in page.get_series("infinite")["note"]
    assert "features" not in page.get_series("empty")


def test_series_without_a_winner_or_its_labels_are_reported(parse_report, level):
    grid = se.EstimatorGrid(
        GaussianMixture(random_state=0), {"n_components": [2, 3, 8], "tol": [0.1, 1]}
    )
    result = se.sweep({"a": level}, grid, keep_labels="best", progress=False)
    assert "no candidate" in parse_report(result, min_clusters=9).get_series("a")["note"]
    assert "labels" not in parse_report(result, min_clusters=8).get_series("a")


def test_the_series_of_a_field_have_their_contiguous_locations(parse_report, field):
    table = parse_report(field).table
    assert (table["lon"][0], table["lat"][0], table["n_outliers"][0]) == (-10, 10, 1)
    assert set(table["lon"]) == {-20, -10, 0}


@pytest.mark.filterwarnings("ignore::sweepengine.UnfinishedWarning")
@pytest.mark.parametrize("archive", ["format-1.zip", "format-2.zip"])
def test_a_store_of_an_earlier_format_is_reported_without_bands(parse_report, tmp_path, archive):
    shutil.unpack_archive(Path(__file__).parents[2] / "store" / archive, tmp_path / "old")
    result = se.open(tmp_path / "old")
    page, best = parse_report(result), result.best().dropna(subset="method")
    assert sum(filter(None, page.table["n_outliers"])) == len(result.outliers()) > 0
    assert sum(filter(None, page.table["n_events"])) == len(result.events())
    for name, structure in zip(best["series"], best["structure"], strict=True):
        series = page.get_series(name)
        assert series["structure"] == structure
        assert series["top"]["cell"]
        assert "lower" not in series["features"][0]


def test_a_store_without_grids_is_reported(parse_report, hosts):
    page = parse_report(se.sweep({"a": hosts["db-01"], "flat": np.ones(9)}, [], progress=False))
    assert page.get_series("a")["findings"]["outliers"]["value"][0] == 123.45
    assert "grids" not in page.get_series("a")
    assert page.get_series("flat")["note"].startswith("constant")


def test_the_winners_preparation_names_its_cell_and_gives_the_trend(parse_report, level):
    ramp = level + 2 * np.arange(len(level)) - 100  # whose log is skipped
    options = {"detrend": [None, "linear"], "transform": [None, "log"], "progress": False}
    result = se.sweep({"a": ramp}, SMALL_GRID, **options)
    series = parse_report(result, detrend="linear").get_series("a")
    k = result.best(detrend="linear")["k"][0]
    assert series["cell"] == f"kmeans (detrend=linear, transform=none), k={k}"
    assert series["features"][0]["trend"][-1] > 250
    assert "trend" not in parse_report(result, detrend="none").get_series("a")["features"][0]


def test_what_the_reader_masked_is_named(parse_report, level, tmp_path):
    pd.Series(np.nan_to_num(level, nan=-999), name="v").to_csv(tmp_path / "a.csv", index=False)
    result = se.sweep(tmp_path / "a.csv", [], progress=False)
    page = parse_report(result)
    assert "-999" in page.table["input_note"][0]
    assert any("-999" in text for text in page.get_texts("li"))


def test_series_that_are_pending_or_unusable_stop_no_report_of_a_period(
    parse_report, hosts, tmp_path
):
    store = tmp_path / "s.zarr"
    se.sweep({"done": hosts["db-01"], "flat": np.ones(9)}, SMALL_GRID, store=store, progress=False)
    plan_only({"later": hosts["db-02"]}, SMALL_GRID, store=store)
    with pytest.warns(se.UnfinishedWarning):
        page = parse_report(se.open(store), start="2025-03-01")
    assert page.get_series("done")["n_rows"] == len(hosts["2025-03-01":])
    assert page.get_series("flat")["note"].startswith("constant")
    assert (page.get_series("later")["judged"], page.get_series("later")["note"]) == (
        False,
        "pending",
    )


def test_unread_files_are_named_with_their_reasons(parse_report, level, tmp_path):
    (input_directory := tmp_path / "in").mkdir()
    pd.Series(level, name="v").to_csv(input_directory / "good.csv", index=False)
    (input_directory / "<b>.parquet").write_text("cut short")
    page = parse_report(se.sweep(input_directory, SMALL_GRID, progress=False))
    assert page.get_texts("dt")[0].endswith("<b>.parquet")
    assert page.get_texts("dd")[0]


def test_each_of_the_peers_is_listed_with_its_group_and_curve(parse_report, peers, hosts):
    page = parse_report(peers, start="2025-03-01")
    assert sorted(page.table["series"]) == sorted([*hosts, "sparse"])
    dead, web, db = (page.get_series(name) for name in ("web-03", "web-00", "db-00"))
    assert (dead["n_outliers"], web["n_outliers"]) == (1, 0)
    assert web["group"] == dead["group"] != db["group"]
    assert dead["features"][0]["values"] == hosts.loc["2025-03-01":, "web-03"].tolist()
    assert "not compared" in page.get_series("sparse")["note"]
