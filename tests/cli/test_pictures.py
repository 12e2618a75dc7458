import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli import main
from tests.report.page.parsed_report import ParsedReport


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    values = np.random.default_rng(0).normal(size=(100, 2, 2))
    values[30, 0, 0] = 40
    coords = {"time": pd.date_range("2024", periods=100), "lat": [0, 10], "lon": [0, 10]}
    path = str(tmp_path_factory.mktemp("pictures") / "run.zarr")
    grids = [se.DBSCANGrid(eps=[0.2, 0.3], min_samples=[3, 5]), se.KMeansGrid(k=[2, 3, 4])]
    se.sweep(xr.DataArray(values, coords, name="sst"), grids, store=path, progress=False)
    return path


def run(store, call, output):
    command, *arguments = call.split()
    arguments = [
        se.open(store).series[0] if argument == "FIRST" else argument for argument in arguments
    ]
    return CliRunner().invoke(main, [command, store, *arguments, "-o", str(output)])


def test_the_report_command_passes_on_its_flags(store, tmp_path):
    flags = "--figures 0 --where lat=0 --end 2024-02 --sensitivity 0.01 --method kmeans"
    ran = run(store, f"report {flags} --min-clusters 4", tmp_path / "r.html")
    assert ran.exit_code == 0, ran.output
    page = ParsedReport(tmp_path / "r.html")
    assert (page.table["n_points"], page.table["n_outliers"]) == ([60, 60], [0, 0])
    assert (page.table["cell"], page.chart_records) == (["kmeans, k=4"] * 2, [])


@pytest.mark.parametrize(
    ("flags", "suffix", "start"),
    [
        ("FIRST --end 2024-03", "png", b"\x89PNG"),
        ("FIRST --kind clusters --param k=3 --over-time --rule lof -n 5", "PDF", b"%PDF"),
        ("FIRST --kind scores --method kmeans", "svg", b"<?xml"),
        ("--series FIRST --kind k-distances --k 3", "png", b"\x89PNG"),
        ("--kind map --quantity top_score --where lat=0..10", "png", b"\x89PNG"),
    ],
)
def test_the_plot_command_writes_each_kind(store, tmp_path, flags, suffix, start):
    path = tmp_path / f"figure.{suffix}"
    ran = run(store, f"plot {flags}", path)
    assert ran.exit_code == 0, ran.output
    assert path.read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("call", "file", "message"),
    [
        ("plot FIRST", "a.doc", "end it in .png"),
        ("plot FIRST --k 3", "a.png", "--k is for --kind k-distances"),
        ("plot", "a.png", "name one"),
        ("plot --kind map --quantity value", "a.png", "choose from"),
        ("report", "absent/a.html", "Cannot write"),
        ("report", "a.pdf", "end it in .html"),
        ("report --figures -1", "a.html", "must be an integer >= 0"),
        ("report --start soon", "a.html", "give start and end such as"),
    ],
)
def test_a_wrong_call_says_why_and_writes_nothing(store, tmp_path, call, file, message):
    ran = run(store, call, tmp_path / file)
    assert ran.exit_code == 2
    assert message in ran.output
    assert not list(tmp_path.iterdir())
