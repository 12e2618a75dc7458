import fnmatch
import re
from urllib.parse import quote, unquote_plus

import numpy as np
import pytest
from selenium.webdriver import Keys

import sweepengine as se

pytestmark = pytest.mark.service
NAMES = "#list td.name"
HOST_NAMES = [f"fleet/Host-{index:04}" for index in range(10)]


def test_a_click_opens_a_series_and_back_and_reload_keep_the_view(open_report, fleet):
    page = open_report(fleet)
    page.find("#search").send_keys("web-0[23]")
    assert page.get_texts(NAMES) == ["web-03", "web-02"]
    page.find("#list a").click()
    page.wait_until(lambda: page.get_text("#name") == "web-03")
    assert "from 2025-03-02" in page.get_text("#verdict")
    assert page.find_all("#curve .shapelayer path")
    page.driver.refresh()
    page.wait_until(lambda: page.get_text("#name") == "web-03" and page.find_all("#curve .js-line"))
    page.driver.back()
    page.wait_until(lambda: page.get_texts(NAMES) == ["web-03", "web-02"])
    assert page.find("#search").get_property("value") == "web-0[23]"


@pytest.mark.parametrize(
    "pattern", ["db-*", "*1?", "web-[!0]*", "[dw]*-0[1-3]", "*[", "*$x^$*", "[z-a]*"]
)
def test_search_takes_the_patterns_of_the_command_line(open_report, fleet, pattern):
    names = open_report(fleet, f"#q={quote(pattern)}").get_texts(NAMES)
    assert sorted(names) == sorted(fnmatch.filter(fleet.series, pattern))


@pytest.mark.parametrize(("pattern", "expected"), [("host-*", HOST_NAMES), ("ost-*", [])])
def test_a_pattern_matches_after_a_slash_in_any_case(open_report, mixed, pattern, expected):
    assert sorted(open_report(mixed, f"#q={pattern}").get_texts(NAMES)) == expected


def test_enter_opens_a_match_by_name_before_one_by_parameter(open_report, hosts):
    data = {
        "host-0001": hosts["web-03"],
        "host-0903": hosts["web-04"],
        "host-0903b": hosts["db-01"],
    }
    result = se.sweep(data, se.DBSCANGrid(eps=[0.50903], min_samples=[3]), progress=False)
    page = open_report(result)
    assert page.get_texts(NAMES)[-1] == "host-0903"
    page.find("#search").send_keys("0903")
    assert page.get_texts(NAMES) == ["host-0903b", "host-0903", "host-0001"]
    page.find("#search").send_keys(Keys.HOME, "host-", Keys.ENTER)
    page.wait_until(lambda: page.get_text("#name") == "host-0903")


@pytest.mark.parametrize("viewport", [(1280, 600), (390, 660)])
def test_search_results_are_visible_and_no_empty_chart_is(open_report, fleet, viewport):
    page = open_report(fleet, viewport=viewport)
    page.find("#search").send_keys("web-07")
    page.wait_until(lambda: not page.find("#timeline-card").is_displayed())
    for selector in ("#search", NAMES):
        (box,) = page.get_boxes(selector)
        assert 0 <= box["top"] < box["bottom"] <= viewport[1]


def test_the_list_sorts_pages_and_says_why_a_series_was_not_judged(open_report, fleet):
    page = open_report(fleet)
    page.find("#sort-series").click()
    page.find("#next-page").click()
    assert page.get_texts(NAMES) == sorted(fleet.series)[25:]
    page.find("[value=unjudged]").click()
    assert page.get_texts(NAMES) == ["stuck"]
    assert "every value is the same" in page.get_text("#list")
    assert page.get_column("#list", "Points") == ["672"]


def test_the_scores_follow_the_ranking_and_each_is_on_its_series_page(open_report, fleet):
    page = open_report(fleet)
    assert "Series with events rank first" in page.find("#ranking-help").text
    names, scores = page.get_texts(NAMES), page.get_column("#list", "Score")
    has_events = [bool(text) for text in page.get_column("#list", "Events")]
    sort_keys = list(zip(has_events, map(float, scores), strict=True))
    assert sort_keys == sorted(sort_keys, reverse=True)
    page.find("#list a").click()
    for name, score in zip(names[:6], scores, strict=False):
        page.wait_until(lambda name=name: page.get_text("#name") == name)
        assert re.search(rf"score (is )?{score}\b", page.get_text("#verdict"))
        page.press_keys("j")


def test_a_dragged_period_is_written_as_dates(open_report, fleet):
    page = open_report(fleet)
    page.drag_across("#timeline", 0.6, 0.66)
    page.wait_until(lambda: page.get_texts(NAMES) == ["web-03"])
    start = page.find("#from").get_property("value")
    assert re.fullmatch(r"2025-03-02 \d\d:\d\d", start)
    assert f"from={start}" in unquote_plus(page.driver.current_url)
    assert page.get_text("#summary").startswith(f"From {start} to 2025-03-03")


def test_a_typed_period_applies_to_the_counts_the_scores_and_the_search(open_report, hosts):
    load = hosts["web-03"].copy()
    load["2025-02-24 09:00"] += 25
    result = se.sweep({"both": load, "spike": hosts["db-01"]}, [], progress=False)
    period = {"start": "2025-02-24", "end": "2025-02-24"}
    events, outliers = result.events(**period), result.outliers(**period)
    outage_kind = result.events("both", start="2025-03-02 12:00")["kind"][0]
    page = open_report(result, f"#q={outage_kind}")
    assert page.get_texts(NAMES) == ["both"]
    page.find("#from").send_keys("2025-02-24", Keys.TAB, "2025-02-24", Keys.ENTER)
    assert page.get_text("#range") == "No series matches with a finding in the chosen period."
    page.find("#search").send_keys(Keys.BACKSPACE * len(outage_kind))
    assert page.get_texts(NAMES) == ["both"]
    assert page.get_text("#tiles [value=outliers] strong") == "1"
    assert page.get_column("#list", "Outliers") == [str(len(outliers))]
    expected_score = (events if len(events) else outliers)["score"].max()
    assert page.get_column("#list", "Score") == [f"{expected_score:.2f}"]
    page.find("#all-times").click()
    assert len(page.get_texts(NAMES)) == 2


def test_an_invalid_date_is_refused_with_an_example(open_report, fleet):
    page = open_report(fleet)
    page.find("#from").send_keys("2025-02-30", Keys.ENTER)
    assert "is not a date such as" in page.find("#period-error").text
    assert len(page.get_texts(NAMES)) == 25


def test_the_timeline_counts_a_series_once(open_report, mixed):
    traces = open_report(mixed, "#q=host").get_traces("timeline")
    counts = np.array([trace["y"] for trace in traces if trace.get("type") == "bar"])
    assert len(counts) > 1
    assert counts.sum(axis=0).max() == len(HOST_NAMES)


def test_the_timeline_and_the_period_take_the_time_axis_of_the_listed_series(open_report, mixed):
    page = open_report(mixed)
    assert page.get_text("#timeline .xtitle") == "time"
    page.find("#search").send_keys("core")
    page.wait_until(lambda: page.get_text("#timeline .xtitle") == "age (yr BP)")
    page.find("#from").send_keys("9000", Keys.TAB, "8000", Keys.ENTER)
    page.wait_until(lambda: page.get_range("timeline") == [8000, 9000])
    assert page.get_column("#list", "Outliers") == ["1"]


def test_a_long_event_responds_along_its_length(open_report, fleet):
    page = open_report(fleet, "#q=web-03&from=2025-03-02+08:00&to=2025-03-02+12:00")
    assert "web-03" in page.hover_over("#timeline .nsewdrag")
    page.click_at_pointer()
    page.wait_until(lambda: page.get_text("#name") == "web-03")


@pytest.mark.parametrize(
    "fragment",
    [
        "#from=1e99&to=1e100",
        "#from=0001&to=9999&axis=length",
        "#sort=findings&show=constructor&page=-1e9&axis=7",
        "#%E0%A4%A&&=",
        "#series=absent&start=1e99",
    ],
)
def test_a_bad_url_shows_the_overview(open_report, fleet, fragment):
    page = open_report(fleet, fragment)
    assert page.get_texts(NAMES)[:3] == fleet.ranking()["series"][:3].tolist()
    assert page.find("#timeline .nsewdrag").is_enabled()
    assert ("no series named “absent”" in page.find("#overview").text) == ("absent" in fragment)


def test_the_theme_redraws_the_charts_and_survives_a_reload(open_report, fleet):
    def is_dark():
        script = "return document.querySelector('.xtick text')?.style.fill"
        return page.run_script(script) == "rgb(154, 166, 182)"

    page = open_report(fleet)
    assert not is_dark()
    page.find("#theme").click()
    page.wait_until(is_dark)
    page.driver.refresh()
    page.wait_until(is_dark)
    assert "15, 19, 26" in page.find("body").value_of_css_property("background-color")
    page.run_script("localStorage.clear()")


def test_a_click_on_the_map_opens_the_series_there(open_report, field):
    page = open_report(field)
    assert "1 outlier" in page.hover_over("#map .nsewdrag")
    page.click_at_pointer()
    page.wait_until(lambda: page.get_text("#name") == "lat=10/lon=350")


def test_peers_are_drawn_by_group(open_report, peers):
    page = open_report(peers)
    assert page.get_texts("#groups h2") == ["Group 0: 15 series", "Group 1: 15 series"]
    assert len(page.find_all("#groups .js-line")) == 30
    page.driver.find_element("link text", "web-03").click()
    page.wait_until(lambda: page.get_text("#verdict").startswith("Unlike its peers"))
    assert len(page.find_all("#curve .js-line")) == 15


@pytest.fixture(scope="session")
def large_fleet():
    values = np.random.default_rng(0).normal(size=(10_000, 500))
    return values, se.sweep({f"host-{i}": row for i, row in enumerate(values)}, progress=False)


def test_the_last_of_ten_thousand_series_has_its_curve(open_report, write_report, large_fleet):
    values, result = large_fleet
    name = result.ranking()["series"].iloc[-1]
    assert write_report(result).stat().st_size <= 25e6
    traces = open_report(result, f"#series={name}").get_traces("curve")
    (drawn,) = (trace["y"] for trace in traces if trace["name"] == "readings")
    np.testing.assert_allclose(drawn, values[int(name.removeprefix("host-"))], 0, 0.0051)
