"""A series stays itself whatever other files come and go."""

import shutil

import numpy as np
import pandas as pd
import pytest

import sweepengine as se
from tests.samples import small_grids


def values(seed, count=30):
    return np.random.default_rng(seed).normal(size=count).round(3)


def write(path, **columns):
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


@pytest.fixture
def sweep(tmp_path):
    def run(data, **options):
        result = se.sweep(data, small_grids(), store=tmp_path / "run.zarr", **options)
        return {name: result.points(name).value.tolist() for name in result.series}

    return run


def test_replacing_one_sites_file_leaves_its_namesake_alone(sweep, tmp_path):
    a, b = (write(tmp_path / site / "temp.csv", v=values(n)) for n, site in enumerate("AB"))
    assert list(sweep([a, b])) == ["temp", "B/temp"]
    write(b, v=values(2))
    assert sweep(b, replace=True) == {"temp": list(values(0)), "B/temp": list(values(2))}


def test_a_namesake_that_comes_later_is_a_series_of_its_own(sweep, tmp_path):
    sweep(write(tmp_path / "A" / "temp.csv", v=values(0)))
    shutil.rmtree(tmp_path / "A")
    stored = sweep(write(tmp_path / "B" / "temp.csv", v=values(1)), replace=True)
    assert stored == {"temp": list(values(0)), "B/temp": list(values(1))}


def test_ids_keep_their_names_when_a_file_comes_before_theirs(sweep, tmp_path):
    folder, ids = tmp_path / "data", ["x"] * 15 + ["y"] * 15
    write(folder / "feb.csv", host=ids, v=values(0))
    first = sweep(folder, id="host")
    write(folder / "apr.csv", host=ids, v=values(1))
    write(folder / "feb.csv", host=[*ids, "x"], v=[*values(0), 0.5])
    stored = sweep(folder, id="host")
    assert stored["x"] == [*first["x"], 0.5]
    assert stored["y"] == first["y"]
    assert len(stored) == 4


def test_a_file_that_gains_a_column_keeps_its_first_series(sweep, tmp_path):
    sweep(write(tmp_path / "site.csv", temp=values(0)))
    stored = sweep(write(tmp_path / "site.csv", rain=values(1), temp=values(0)))
    assert stored == {"site": list(values(0)), "site/rain": list(values(1))}


def test_files_that_have_moved_are_known_by_their_rows(sweep, tmp_path):
    for seed, site in enumerate("AB"):
        (tmp_path / "old").mkdir(exist_ok=True)
        write(tmp_path / "old" / site / "temp.csv", v=values(seed))
    first = sweep(tmp_path / "old")
    (tmp_path / "old").rename(tmp_path / "new")
    write(tmp_path / "new" / "B" / "temp.csv", v=values(1, 35))
    assert sweep(tmp_path / "new") == first | {"B/temp": list(values(1, 35))}
    write(tmp_path / "new" / "A" / "temp.csv", v=values(7))
    assert sweep(tmp_path / "new", replace=True)["A/temp"] == list(values(7))


def create_export(first_day, last_day):
    """Hourly rows of two hosts and an idle one, from one midnight to another."""
    times = pd.date_range("2024-01-01", periods=24 * 10 + 1, freq="h", name="time")
    table = pd.DataFrame({"a": values(0, 241), "b": values(1, 241), "idle": 0.0}, times)
    return table[24 * first_day : 24 * last_day + 1]


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize("given", ["file", "directory", "directory without old files", "link"])
def test_rolling_exports_under_dated_names_are_one_history(sweep, tmp_path, layout, given):
    (directory := tmp_path / "exports").mkdir()
    for day in range(3, 6):
        if given == "directory without old files":
            shutil.rmtree(directory)
            directory.mkdir()
        table = create_export(day - 3, day)
        if layout == "long":
            table = table.melt(var_name="host", ignore_index=False)
        table.to_csv(path := directory / f"export-2024-01-0{day}.csv")
        (link := tmp_path / "latest.csv").unlink(missing_ok=True)
        link.symlink_to(path)
        data = {"file": path, "link": link}.get(given, directory)
        stored = sweep(data, **({"id": "host"} if layout == "long" else {}))
    assert list(stored.values()) == create_export(0, 5).T.to_numpy().tolist()


def test_one_host_in_another_unit_under_a_dated_name_is_a_conflict(tmp_path):
    for day, factor in ((3, 1), (4, 1000)):
        path = tmp_path / f"export-2024-01-0{day}.csv"
        create_export(day - 3, day).eval(f"b = b * {factor}").to_csv(path)
        result = se.sweep(path, [], store=tmp_path / "run.zarr")
    assert (len(result.series), result.summary.kept) == (3, ["export-2024-01-03/b"])


def test_a_renamed_file_or_column_keeps_its_series(sweep, tmp_path):
    (directory := tmp_path / "exports").mkdir()
    create_export(0, 3).to_csv(directory / "old.csv")
    names = list(sweep(directory))
    (directory / "old.csv").unlink()
    create_export(1, 4).to_csv(directory / "new.csv")
    sweep(directory)
    create_export(2, 5).rename(columns={"a": "c"}).to_csv(directory / "new.csv")
    stored = sweep(directory)
    assert stored == dict(zip(names, create_export(0, 5).T.to_numpy().tolist(), strict=True))


def test_stations_whose_numbers_look_like_years_stay_apart(sweep, tmp_path):
    for seed in range(3):
        rain = np.where(values(seed, 241) > 1.5, values(seed, 241), 0)
        write(tmp_path / "data" / f"st_200{seed}.csv", time=create_export(0, 10).index, rain=rain)
    assert list(sweep(tmp_path / "data")) == ["st_2000", "st_2001", "st_2002"]


def test_daily_files_given_one_at_a_time_continue_each_other(sweep, tmp_path):
    for day in range(3):
        table = create_export(day, day + 1)[:-1].melt(var_name="host", ignore_index=False)
        table.to_csv(path := tmp_path / f"2024-01-0{day + 1}.csv")
        stored = sweep(path, id="host")
    assert stored == create_export(0, 3)[:-1].to_dict("list")


@pytest.mark.parametrize("window_days", [1, 2])
def test_a_long_chain_of_kept_wide_exports_stays_one_history(sweep, tmp_path, window_days):
    (directory := tmp_path / "exports").mkdir()
    for day in range(2, 10):
        create_export(day - window_days, day).to_csv(directory / f"2024-01-0{day}.csv")
        if day > 6:
            stored = sweep(directory)
    assert list(stored.values()) == create_export(2 - window_days, 9).T.to_numpy().tolist()
