import json
import re
import shlex
from itertools import combinations
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select
from sklearn.mixture import GaussianMixture

import sweepengine as se
from sweepengine.cli import main

pytestmark = pytest.mark.service


def have_overlap(first, second):
    sides = ("left", "right"), ("top", "bottom")
    return all(first[low] < second[high] and second[low] < first[high] for low, high in sides)


def test_an_outlier_is_listed_hovered_and_zoomed_to(open_report, fleet):
    page = open_report(fleet, "#series=db-01")
    assert page.get_column("#outliers", "Time")[0] == "2025-02-25 13:30"
    assert page.get_column("#outliers", "Value")[0] == "123.45"
    assert "2025-02-25 13:30cpu (%): 123.45outlier, score" in page.hover_over("#curve .point", 0)
    page.drag_across("#curve", 0.55, 0.7)
    page.wait_until(lambda: "start=2025-03-01" in page.driver.current_url)
    assert "2025-03-01" < page.get_range("curve")[0] < page.get_range("curve")[1] < "2025-03-05"
    page.find("#outliers a").click()
    page.wait_until(lambda: "2025-02-24" < page.get_range("curve")[0] < "2025-02-25 13:30")
    assert "2025-02-25 13:30" < page.get_range("curve")[1] < "2025-02-27"


def test_an_event_has_its_peak_and_usual_value_in_the_text_and_on_the_curve(open_report, mixed):
    event = mixed.events("pump").nlargest(1, "score").iloc[0]
    page = open_report(mixed, "#series=pump")
    pattern = r"“pressure” rose to ([\d.]+) at (\S+ \S+); usually about ([\d.]+) \(score"
    peak, time, expected_value = re.search(pattern, page.get_text("#verdict")).groups()
    assert (float(peak), float(expected_value)) == pytest.approx(
        (event["peak_value"], event["expected"]), abs=0.51
    )
    assert pd.Timestamp(time) == event["peak_time"]
    assert f"rose to {peak}" in page.get_column("#events", "Peak")[0]
    assert "multiple of the default alarm threshold" in page.find("#score-help").text
    traces = {(trace["name"], trace["yaxis"]): trace for trace in page.get_traces("curve")}
    assert traces["peaks", "y2"]["y"][0] == event["peak_value"]
    assert {("band", "y"), ("band", "y2")} <= traces.keys()


def test_the_band_holds_the_readings_that_are_not_outliers(open_report, fleet):
    points = fleet.points("db-01")
    page = open_report(fleet, "#series=db-01")
    (band,) = (trace["y"] for trace in page.get_traces("curve") if trace["name"] == "band")
    low, high = points["value"].agg(["min", "max"])
    limits = points[["lower", "upper"]].clip(2 * low - high, 2 * high - low)
    outline = np.append(limits["upper"], limits["lower"][::-1])
    tolerance = 0.03 * (limits["upper"] - limits["lower"]).median()
    np.testing.assert_allclose(band[:-1], outline, rtol=0, atol=tolerance)
    expected = float(page.get_column("#outliers", "Expected")[0].split()[0])
    assert expected == pytest.approx(points["expected"][points["score"].idxmax()], abs=0.51)


def test_new_and_ongoing_events_are_marked(open_report, hosts, tmp_path):
    loads = hosts[["web-03", "web-04"]].copy()
    loads.iloc[-40:, 1] += 80
    for row_count in (600, len(loads)):
        data = {name: load[:row_count] for name, load in loads.items()}
        result = se.sweep(data, [], store=tmp_path / "s.zarr", progress=False)
    page = open_report(result, "#show=new")
    assert page.get_texts("#list td.name") == ["web-04"]
    page.find("#list a").click()
    page.wait_until(lambda: "still ongoing" in page.get_text("#verdict"))
    assert page.get_texts("#events .badge")[:2] == ["new", "ongoing"]
    assert page.get_column("#events", "First seen")[0].endswith("UTC")


def test_the_verdict_links_to_the_strongest_finding_on_an_age_axis(open_report, mixed):
    page = open_report(mixed, "#series=core")
    link = page.find_all("#verdict a")[-1]
    assert link.text == "-40 at age (yr BP) 8200"
    link.click()
    page.wait_until(lambda: page.get_range("curve")[0] > 7000)
    assert page.get_range("curve")[0] < 8200 < page.get_range("curve")[1] < 9000


def test_a_table_lists_the_strongest_first_and_says_how_many_there_are(open_report, fleet):
    rule = {"rule": "distant", "n": 25, "series": "db-01"}
    scores = [f"{score:.2f}" for score in sorted(fleet.outliers(**rule)["score"], reverse=True)]
    page = open_report(fleet, "#series=db-01", **rule)
    assert page.get_column("#outliers", "Score") == scores[:7]
    assert "the 7 strongest of 25" in page.find("#outliers").text
    assert "the 25 largest" in page.find("#score-help").text
    page.find("#all-outliers").click()
    assert page.get_column("#outliers", "Score") == scores
    page.find("#sort-outliers-start").click()
    times = page.get_column("#outliers", "Time")
    assert (len(times), times) == (25, sorted(times))


def test_keys_work_after_a_click_on_the_curve_and_stay_within_the_data(open_report, fleet):
    page = open_report(fleet, "#series=db-01")
    bounds = page.get_range("curve")
    page.hover_over("#curve .point", 0)
    page.click_at_pointer()
    page.press_keys("+", *[Keys.LEFT] * 8)
    page.wait_until(lambda: page.get_range("curve")[1] < "2025-03-02")
    assert bounds[0] <= page.get_range("curve")[0] < "2025-02-22"
    page.press_keys(*[Keys.RIGHT] * 12)
    page.wait_until(lambda: page.get_range("curve")[1] > "2025-03-08")
    assert page.get_range("curve")[1] <= bounds[1]
    page.press_keys("-", "-", "-")
    page.wait_until(lambda: page.get_range("curve") == bounds)
    page.press_keys(*"+" * 25)
    start, end = np.array(page.get_range("curve"), "datetime64[s]")
    assert np.timedelta64(1, "h") < end - start < np.timedelta64(3, "h")


def test_a_range_outside_the_data_is_clipped(open_report, fleet):
    start, end = open_report(fleet, "#series=db-01&start=2025-03-05&end=2999").get_range("curve")
    assert "2025-03-05" <= start < end < "2025-03-09"


def test_the_keyboard_alone_is_enough(open_report, fleet):
    page = open_report(fleet, "#sort=series")
    page.press_keys("/", "db-0", Keys.ENTER)
    page.wait_until(lambda: page.get_text("#name") == "db-00")
    page.press_keys("j")
    page.wait_until(lambda: page.get_text("#name") == "db-01")
    for _ in range(30):
        if page.driver.switch_to.active_element.get_attribute("id") != "grid":
            page.press_keys(Keys.TAB)
    first_cell = page.get_text("#cell")
    page.press_keys(Keys.RIGHT, Keys.RIGHT, Keys.LEFT, Keys.UP)
    assert page.get_text("#cell") != first_cell
    page.press_keys(Keys.ESCAPE)
    page.wait_until(lambda: page.driver.switch_to.active_element.text == "db-01")


def test_names_stay_text_in_charts(open_report, fleet, marked_up_name):
    assert "</script><b>a" in open_report(fleet).get_text("#timeline .y2tick")
    page = open_report(fleet, f"#series={quote(marked_up_name)}")
    assert page.get_text("#name") == marked_up_name
    assert page.get_text("#curve .ytitle") == "<i>cpu</i> %{x}"
    assert "<i>cpu</i> %{x}: 123.45" in page.hover_over("#curve .point", 0)


def test_event_labels_do_not_overlap(open_report):
    values = np.random.default_rng(0).normal(size=30_000)
    for start, level in zip((15_000, 16_200), (30, -60), strict=True):
        values[start : start + 30] += level
    result = se.sweep({"a": values}, [], progress=False)
    page = open_report(result, "#series=a")
    labels = page.get_boxes("#curve .annotation-text")
    assert 0 < len(labels) < len(result.events())
    assert not any(have_overlap(*pair) for pair in combinations(labels, 2))
    assert not page.find("#grid-card").is_displayed()


def test_one_cluster_is_not_called_separated(open_report, fleet):
    assert fleet.best(series="web-03", max_clusters=1)["structure"][0] != "none"
    page = open_report(fleet, "#series=web-03", series="web-03", max_clusters=1)
    assert "Its values form no separate clusters." in page.get_text("#verdict")


@pytest.mark.parametrize("options", [{}, {"transform": [None, "log"], "refine": True}])
def test_the_grid_gives_each_cell_and_flags_that_select_it(open_report, hosts, tmp_path, options):
    result = se.sweep(hosts[["db-02"]], store=tmp_path / "a b.zarr", progress=False, **options)
    (name,), top = result.series, result.top(n=3)
    page = open_report(result, f"#series={name}")
    assert f"auto score {top['auto'][0]:.3f}, {top['n_clusters'][0]} cl" in page.get_text("#cell")
    assert "The auto score rates" in page.find("#criterion-help").text
    command = shlex.split(page.get_text("#top-clusterings p code"))[1:-1]
    all_flags = page.get_texts("#top-clusterings td code")
    for flags, cluster_count in zip(all_flags, top["n_clusters"], strict=True):
        outcome = CliRunner().invoke(main, [*command, *shlex.split(flags), "--format", "json"])
        assert outcome.exit_code == 0, outcome.output
        assert max(row["label"] for row in json.loads(outcome.stdout)) + 1 == cluster_count


def test_the_markers_hide_no_top_cell_and_the_grid_zooms(open_report, fleet):
    page = open_report(fleet, "#series=web-03", method="dbscan")
    assert "ruled out, and cannot win, if it has over 50%" in page.find("#criterion-help").text
    eps_input = fleet.best("dbscan", series="web-03")["eps_input"][0]
    assert f"{eps_input:.4g} in the input's units" in page.find("#eps-input").text
    labels = page.get_boxes("#grid .annotation .bg")
    arrowheads = page.get_boxes("#grid .annotation-arrow-g path:nth-of-type(2)")
    assert len(labels) == len(arrowheads) == 3
    assert not any(have_overlap(*pair) for pair in combinations(labels, 2))
    assert not any(have_overlap(label, arrowhead) for label in labels for arrowhead in arrowheads)
    bounds = page.get_range("grid")
    page.find("#grid-zoom [value='+']").click()
    page.wait_until(lambda: np.ptp(page.get_range("grid")) == np.ptp(bounds) / 2)
    assert "★" in page.get_text("#grid .annotation-text")
    page.press_keys("0")
    page.wait_until(lambda: page.get_range("grid") == bounds)
    page.drag_across("#grid", 0.2, 0.5, dy=60)
    page.wait_until(lambda: np.ptp(page.get_range("grid")) < np.ptp(bounds) / 2)
    assert "min_samples=" in page.hover_over("#grid .nsewdrag")


def test_a_menu_selects_the_preparation(open_report, hosts):
    grid = se.DBSCANGrid(eps=[0.05, 0.1], min_samples=[3, 5])
    result = se.sweep({"a": hosts["db-02"]}, grid, transform=[None, "log"], progress=False)
    page = open_report(result, "#series=a")
    shares = [f"{share:.0%}" for share in result.top(n=3)["preparation_share"]]
    assert page.get_column("#top-clusterings", "Preparations") == shares
    for index, transform in enumerate(["none", "log"]):
        Select(page.find("#variants")).select_by_index(index)
        assert page.get_text("#cell").startswith(f"dbscan (transform={transform})")


def test_a_third_parameter_has_a_menu(open_report, level):
    parameters = {"n_components": [2, 3], "covariance_type": ["diag", "tied"], "tol": [0.1, 0.01]}
    grid = se.EstimatorGrid(GaussianMixture(random_state=0), parameters)
    page = open_report(se.sweep({"a": level}, grid, progress=False), "#series=a")
    menu = Select(page.find("#grid-slices select"))
    value = menu.options[2].text
    menu.select_by_index(2)
    texts = np.ravel(page.get_traces("grid")[0]["text"])
    assert [f"={value}" in text for text in texts] == [True] * 4


def test_a_table_shows_its_clusters_first_and_names_the_feature(open_report, mixed):
    page = open_report(mixed, "#series=table")
    assert page.find("#clusters").rect["y"] < page.find("#curve").rect["y"]
    assert page.get_column("#outliers", "row")[0] == "7"
    assert page.get_column("#outliers", "Feature")[0] == mixed.about("table").features[2]


def test_a_series_that_was_left_out_says_how_to_get_it(open_report, fleet):
    page = open_report(fleet, "#series=db-01", figures=0, sensitivity=0.9)
    assert "--series=db-01 --sensitivity=0.9" in page.find("#no-curve").text
    assert "123.45" in page.find("#outliers").text
