"""Draw the manual's images again: `python -m docs.images.regenerate`. It needs Chromium."""

import contextlib
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
import numpy as np
import pandas as pd

import sweepengine as se
from sweepengine import plot
from tests.report.page.browsers import Page, start_chromium
from tests.test_docs import ROOT, examples

IMAGES = Path(__file__).resolve().parent
WIDTH = 1200


def draw_tutorial_figures() -> None:
    """The tutorial's examples save them under the names that its page links to."""
    matplotlib.use("agg")
    shutil.copytree(ROOT / "examples", "examples")
    exec("\n".join(examples(ROOT / "docs" / "tutorial.md")), {})
    for figure in Path().glob("*.png"):
        shutil.copy(figure, IMAGES)


def generate_hosts() -> pd.DataFrame:
    """Two made-up weeks of CPU load, with a fault of each common kind."""
    rng, time = np.random.default_rng(0), pd.date_range("2025-02-22", periods=1344, freq="15min")
    day = np.sin(np.arange(len(time)) * 2 * np.pi / 96)
    roles = {"web": 40 + 15 * day, "db": 55 - 8 * np.roll(day, 20), "cache": 12 + 0 * day}
    loads = {
        f"{role}-{number:02}": rng.normal(mean * rng.uniform(0.8, 1.2), 1.5)
        for role, mean in roles.items()
        for number in range(40)
    }
    for number in range(3, 7):
        loads[f"web-{number:02}"][790:880] = rng.normal(3, 0.5, 90)
    loads["web-03"][[200, 1100]] += 45
    loads["db-01"][300:420] = loads["db-01"][300]
    loads["db-07"][1200:] = np.nan
    loads["cache-04"][950:1100] += rng.normal(0, 5, 150)
    for name in rng.choice(list(loads), 14):
        loads[name][rng.integers(len(time))] += 35
    return pd.DataFrame(loads, time.rename("time")).round(2)


def take_report_screenshots() -> None:
    data = {name: load.to_frame("CPU (%)") for name, load in generate_hosts().items()}
    plot.report(se.sweep(data, store="hosts.zarr", progress=False), "report.html")
    views = {"report.png": ("", 1090), "report-series.png": ("#series=web-03", 2050)}
    with start_chromium() as driver:
        driver.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
        for name, (fragment, height) in views.items():
            screen = {"width": WIDTH, "height": height, "deviceScaleFactor": 1, "mobile": False}
            driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
            Page(driver, Path("report.html").resolve(), fragment)
            driver.save_screenshot(IMAGES / name)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        draw_tutorial_figures()
        take_report_screenshots()
