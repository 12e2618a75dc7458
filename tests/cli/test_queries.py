import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli.queries import cells, cleaning, outliers, overview
from tests.samples import plan_only


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    values = np.random.default_rng(0).normal(size=200)
    values[[30, 120]] = 12, -15
    path = tmp_path_factory.mktemp("queries") / "run.zarr"
    data = {"a": values, "b": values[::-1], "flat\x1b[2J": np.ones(5)}
    se.sweep(data, [se.DBSCANGrid([0.2, 1], [3, 9]), se.KMeansGrid()], store=path, progress=False)
    return str(path)


def run(store, line):
    name, *arguments = line.split()
    command = next(
        command
        for command in [*overview.COMMANDS, *outliers.COMMANDS, *cells.COMMANDS, *cleaning.COMMANDS]
        if command.name == name
    )
    return CliRunner().invoke(command, [store, *arguments], catch_exceptions=False, color=True)


@pytest.mark.parametrize(
    ("line", "keywords"),
    [
        ("best --series [ab] --max-noise 0", {"series": "[ab]", "max_noise": 0}),
        ("best --method kmeans --status ok", {"method": "kmeans", "status": "ok"}),
        ("outliers --end 100 --sensitivity 2", {"end": 100, "sensitivity": 2}),
        ("outliers --rule distant -n 3", {"rule": "distant", "n": 3}),
        ("status --series a --series b", {"series": ["a", "b"]}),
        ("ranking --status ok", {"status": "ok"}),
        ("points a --param k=4", {"series": "a", "k": 4}),
        ("scores a --method dbscan,kmeans", {"series": "a"}),
        ("top a -n 2 --min-clusters 4", {"series": "a", "n": 2, "min_clusters": 4}),
        ("common-best -n 2", {"n": 2}),
        ("cleaned --series b --how drop", {"series": "b", "how": "drop"}),
        ("roles a --param eps=0.2", {"series": "a", "eps": 0.2}),
        ("core-points --series a", {"series": "a"}),
        ("cluster-sizes a", {"series": "a"}),
        ("centroids a --without-outliers", {"series": "a", "without_outliers": True}),
        ("k-distances a --k 7", {"series": "a", "k": 7}),
    ],
)
def test_a_command_prints_the_table_of_its_query(store, line, keywords):
    expected = getattr(se.open(store), line.split()[0].replace("-", "_"))(**keywords)
    records = json.loads(run(store, f"{line} --format json").stdout)
    assert records == expected.astype(object).where(expected.notna(), None).to_dict("records")
    assert len(run(store, line).stdout.splitlines()) == len(expected) + 1 > 1


def test_status_counts_the_series_and_gives_reasons(store):
    shown = run(store, "status").stdout
    assert "2 ok, 1 constant" in shown and "every value is the same" in shown
    assert "\x1b" not in shown


def test_status_does_not_list_every_land_cell(tmp_path):
    data = {f"land{n}": np.full(9, np.nan) for n in range(30)} | {"sea": np.arange(9.0)}
    se.sweep(data, se.KMeansGrid(2), store=(store := str(tmp_path / "run.zarr")), progress=False)
    shown = run(store, "status").stdout
    assert shown.count("land") == 5 and "and 25 more empty" in shown
    assert run(store, "status --status empty").stdout.count("land") == 30


def test_a_files_suffix_chooses_its_format(store, tmp_path):
    assert run(store, f"outliers -o {tmp_path / 'out.parquet'}").stdout == ""
    assert pd.read_parquet(tmp_path / "out.parquet").row.tolist() == [30, 120, 79, 169]


def test_predict_labels_each_point(store):
    printed = run(store, "predict a --method dbscan --point 0 --point -40 --format csv").stdout
    assert pd.read_csv(io.StringIO(printed)).label.tolist() == [0, -1]


def test_a_parameter_without_a_value_is_a_wrong_call(store):
    assert run(store, "points a --param k").exit_code == 2


@pytest.mark.parametrize(
    ("series", "remark"),
    [
        ("[ab]", "No outliers."),
        ("*", "No outliers in the 2 series judged (not judged: 1 constant)."),
        ("flat*", "No series was judged (1 constant)."),
    ],
)
def test_no_outliers_is_said_only_of_series_that_were_judged(store, series, remark):
    ran = run(store, f"outliers --series {series} --sensitivity 0.01 --format json")
    assert (ran.stdout, ran.stderr) == ("[]\n", f"{remark}\n")


@pytest.mark.parametrize("line", ["outliers", "status", "cleaned", "predict --point 1"])
def test_no_command_writes_over_an_input(tmp_path, line):
    (path := tmp_path / "in.csv").write_text(
        text := "v\n" + "".join(f"{n % 7}\n" for n in range(30))
    )
    se.sweep(path, se.KMeansGrid(2), store=tmp_path / "run.zarr", progress=False)
    with pytest.raises(se.InputError, match="an input of the store"):
        run(str(tmp_path / "run.zarr"), f"{line} -o {path}")
    assert path.read_text() == text


def test_outliers_warns_of_series_that_are_not_done(tmp_path):
    path = tmp_path / "run.zarr"
    plan_only(np.arange(9.0), se.KMeansGrid(2), store=path, progress=False)
    for command in ("outliers", "best"):
        (line,) = run(str(path), command).stderr.splitlines()
        assert line.startswith("1 series pending")


def test_status_lists_the_files_that_could_not_be_read(tmp_path):
    (tmp_path / "good.csv").write_text("v\n" + "".join(f"{n}\n" for n in range(30)))
    (tmp_path / "bad.parquet").write_text("cut short")
    result = se.sweep(tmp_path, se.KMeansGrid(2), store=tmp_path / "run.zarr", progress=False)
    (unread,) = result.status(status="unread").itertuples()
    assert unread.series.endswith("bad.parquet") and pd.isna(unread.n_points)
    shown = run(str(tmp_path / "run.zarr"), "status").stdout
    assert "1 file: " in shown and unread.reason in shown
    assert "1 file could not be read" in run(str(tmp_path / "run.zarr"), "outliers").stderr


def test_export_and_provenance(store, tmp_path):
    run(store, f"export --series [ab] --only n_outliers,cleaned -o {tmp_path / 'out.nc'}")
    dataset = xr.load_dataset(tmp_path / "out.nc")
    assert list(dataset) == ["n_outliers", "cleaned"] and dataset.n_outliers.values.tolist() == [
        2,
        2,
    ]
    query = {"query": {"name": "to_xarray", "arguments": {"series": ["[ab]"]}}}
    expected = json.loads(run(store, "provenance").stdout) | query
    assert json.loads(dataset.sweepengine_provenance) == expected


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_short_write_to_standard_output_is_a_plain_error(store, tmp_path, unbuffered):
    resource = pytest.importorskip("resource")
    with (tmp_path / "out").open("wb") as file:
        ran = subprocess.run(
            [sys.executable, "-m", "sweepengine", "points", store, "a"],
            stdout=file,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
    assert ran.returncode == 2 and ran.stderr.count(b"\n") == 1 and b"cut short" in ran.stderr
