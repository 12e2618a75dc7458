import pytest

pytestmark = pytest.mark.service
PHONE_VIEWPORT = (390, 500)
VIEWS = [
    ("fleet", "", "#timeline"),
    ("field", "", "#map"),
    ("peers", "", "#groups"),
    ("mixed", "#series=pump", "#curve"),
    ("mixed", "#series=core", "#grid"),
    ("mixed", "#series=table", "#clusters"),
]


@pytest.fixture
def open_on_phone(open_report, driver, request):
    def set_touch_emulation(enabled):
        if driver.name != "firefox":  # which has touch events enabled by a preference
            driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": enabled})

    set_touch_emulation(True)
    yield lambda name, fragment: open_report(
        request.getfixturevalue(name), fragment, PHONE_VIEWPORT
    )
    set_touch_emulation(False)


@pytest.mark.parametrize(("name", "fragment", "chart"), VIEWS)
def test_a_swipe_over_a_chart_scrolls_and_changes_nothing(open_on_phone, name, fragment, chart):
    page = open_on_phone(name, fragment)
    url, ticks = page.driver.current_url, page.get_texts(f"{chart} .xtick")
    area = page.find_all(f"{chart} .nsewdrag")[-1]
    page.run_script(
        "window.cancelled = [];"
        "for (const type of ['touchstart', 'touchmove']) addEventListener(type, (event) =>"
        "  setTimeout(() => cancelled.push(event.defaultPrevented)), {capture: true});"
        "arguments[0].scrollIntoView({block: 'center'})",
        area,
    )
    initial_scroll = page.run_script("return scrollY")
    page.touch_element(area, dx=40, dy=120)
    assert set(page.run_script("return cancelled")) == {False}
    if page.driver.name != "firefox":  # whose synthetic touches reach the page but never scroll
        assert page.run_script("return scrollY") < initial_scroll
    assert (page.driver.current_url, page.get_texts(f"{chart} .xtick")) == (url, ticks)


@pytest.mark.parametrize(
    ("name", "fragment"), [view[:2] for view in VIEWS] + [("fleet", "#show=unjudged")]
)
def test_nothing_is_cut_off(open_on_phone, name, fragment):
    page = open_on_phone(name, fragment)
    script = (
        "return [document.documentElement, ...document.querySelectorAll('.scroll')]"
        ".filter((element) => element.scrollWidth > element.clientWidth).length"
    )
    assert page.run_script(script) == 0
    assert page.find("main:not([hidden]) td[data-label=Score]").is_displayed() != bool(
        "unjudged" in fragment
    )


def test_a_tap_opens_a_series_and_buttons_zoom(open_on_phone):
    page = open_on_phone("field", "")
    page.touch_element(page.find("#map .nsewdrag"))
    page.wait_until(lambda: page.get_text("#name") == "lat=10/lon=350")
    page.touch_element(page.find("#curve-zoom [value='+']"))
    page.wait_until(lambda: page.get_range("curve")[0] > 1970)


def test_a_sort_can_be_undone(open_on_phone, fleet):
    page = open_on_phone("fleet", "")
    ranked_names = page.get_texts("#list td.name")
    page.find("#sort-series").click()
    assert page.get_texts("#list td.name") == sorted(fleet.series)[:25]
    page.find("#reset-sort").click()
    assert page.get_texts("#list td.name") == ranked_names
