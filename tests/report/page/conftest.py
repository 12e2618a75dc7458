import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweepengine as se
from sweepengine import plot
from tests.report.page import browsers

DESKTOP_VIEWPORT = (1300, 2400)


@pytest.fixture(scope="session")
def hosts():
    """Two roles over two weeks. web-03 has an outage, and db-01 a spike."""
    rng, time = np.random.default_rng(0), pd.date_range("2025-02-22", periods=672, freq="30min")
    day = np.sin(np.arange(672) * 2 * np.pi / 48)
    roles = {"web": 40 + 15 * day, "db": 45 - 12 * np.roll(day, 9)}
    table = pd.DataFrame(
        {
            f"{role}-{i:02}": rng.normal(mean, 1.5)
            for role, mean in roles.items()
            for i in range(15)
        },
        time.rename("time"),
    ).round(2)
    table.loc["2025-03-02 06:00":"2025-03-03 12:00", "web-03"] = 0
    table.loc["2025-02-25 13:30", "db-01"] = 123.45
    return table


@pytest.fixture(scope="session")
def fleet(hosts, marked_up_name):
    data = {name: hosts[name].to_frame("cpu (%)") for name in hosts}
    data[marked_up_name] = hosts["db-01"].to_frame("<i>cpu</i> %{x}")
    return se.sweep(data | {"stuck": data["db-00"] * 0 + 3.14159}, progress=False)


@pytest.fixture(scope="session")
def mixed(hosts):
    """Ten hosts with one outage, and series on an age axis, with two features, and without time."""
    rng = np.random.default_rng(1)
    data = {}
    for index in range(10):
        load = hosts[f"web-{index + 4:02}"].copy()
        load["2025-03-02 06:00":"2025-03-03 12:00"] = rng.normal(3, 0.5, 61)
        load["2025-03-02 05:30"] += 200  # in the same histogram bin as the outage
        data[f"fleet/Host-{index:04}"] = load.to_frame("cpu")
    ages = pd.Index(np.arange(12_000.0, 0, -20), name="age (yr BP)")
    core = pd.Series(rng.normal(size=600), ages, name="d18O")
    core.loc[[8200.0, 3000.0]] = -40, 25
    pump = hosts[["db-03", "db-04"]].set_axis(["flow", "pressure"], axis=1)
    pump.loc["2025-02-27":"2025-02-27 12:00", "pressure"] = rng.normal(150, 1, 25)
    table = rng.normal(size=(200, 3)) + np.repeat([0, 12], 100)[:, None]
    table[7, 2] = 90
    return se.sweep(data | {"core": core, "pump": pump, "table": table}, progress=False)


@pytest.fixture(scope="session")
def field():
    """Across the meridian. One cell is land, and the one at 10°N 350°E has a spike."""
    values = np.random.default_rng(0).uniform(size=(60, 3, 3))
    values[:, 0, 0], values[30, 1, 2] = np.nan, 50
    coords = {"year": np.arange(1960, 2020), "lat": [0, 10, 20], "lon": [0, 340, 350]}
    return se.sweep(xr.DataArray(values, coords, name="sst"), progress=False)


@pytest.fixture(scope="session")
def peers(hosts):
    return se.sweep(hosts.assign(sparse=hosts["db-00"][:5]), peers=True, progress=False)


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def driver(request):
    with getattr(browsers, f"start_{request.param}")() as driver:
        yield driver


@pytest.fixture(scope="session")
def write_report(tmp_path_factory):
    """Return a function that writes a result's report once, and returns its path."""
    paths = {}

    def write_once(result, **options):
        key = result, repr(options)
        if key not in paths:
            paths[key] = tmp_path_factory.mktemp("page") / "report.html"
            plot.report(result, paths[key], **options)
        return paths[key]

    return write_once


@pytest.fixture
def open_report(driver, write_report):
    def open_page(result, fragment="", viewport=DESKTOP_VIEWPORT, **options):
        browsers.set_viewport(driver, *viewport)
        return browsers.Page(driver, write_report(result, **options), fragment)

    return open_page
