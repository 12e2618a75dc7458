import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sweepengine.errors import InputError

WIDTHS = [*range(200, 220), 999, 0, 150]
HEADER = (
    "ABC    1 A hill       PISY\n"
    "ABC    2 Norway  Pine  250  6012-00510  1895 1917\n"
    "ABC    3 Someone\n"
)


def format_core(core_id, first_year, values):
    decades = itertools.groupby(enumerate(values, first_year), lambda ring: ring[0] // 10)
    rows = ([*rings] for _, rings in decades)
    return "".join(
        f"{core_id:8}{rings[0][0]:4}" + "".join(f"{value:6}" for _, value in rings) + "\n"
        for rings in rows
    )


@pytest.mark.parametrize("name", ["f.rwl", "f.txt"])
@pytest.mark.parametrize(("stop", "unit"), [(999, "0.01 mm"), (-9999, "0.001 mm")])
def test_ring_widths_end_at_their_stop_marker(read, write, name, stop, unit):
    cores = {"ABC0101A": 1895, "ABC 2": -13, "3": 1907}
    text = "".join(format_core(core, year, [*WIDTHS, stop]) for core, year in cores.items())
    series = read(write((HEADER + text).replace("\n", "\r\n"), name))
    assert list(series) == list(cores)
    for core, year in cores.items():
        assert_array_equal(series[core].values[:, 0], WIDTHS)
        assert_array_equal(series[core].time, year + np.arange(len(WIDTHS)))
        assert series[core].about.units == (unit,)


def test_mixed_precisions_and_repeated_core_ids(read, write):
    text = format_core("a", 1901, [12, -999, 14, 999]) + format_core("a", 1901, [125, 130, -9999])
    series = read(write(text, "f.rwl"))
    assert_array_equal(series["a"].values[:, 0], [120, np.nan, 140])
    assert_array_equal(series["a_2"].values[:, 0], [125, 130])


@pytest.mark.parametrize("widths", ["   1.5", "    14   NaN    15"])
def test_a_malformed_ring_line_is_named(read, write, widths):
    with pytest.raises(InputError, match=r"line 2 .*Tucson"):
        read(write(f"a       1901    12\na       1902{widths}\n", "f.rwl"))


@pytest.mark.parametrize("padding", [0, -999, 9990, 999])
@pytest.mark.parametrize("site", ["", "12345", "HILL"])
def test_padding_and_a_trailing_site_id_are_not_widths(read, write, padding, site):
    lines = format_core("a", 1901, [*WIDTHS, 999, padding, padding]).splitlines()
    text = "540    3 -\n" + "".join(f"{line:72} {site}\n" for line in lines)
    assert_array_equal(read(write(text, "f.rwl"))["a"].values[:, 0], WIDTHS)


def test_segments_of_a_core_are_joined_by_year_in_one_unit(read, write):
    segments = [(1907, [120, 130, -9999]), (1910, [14, 15, 999]), (1801, [11, 999])]
    text = "".join(format_core("a", year, widths) for year, widths in segments)
    (series,) = read(write(text, "f.rwl")).values()
    assert_array_equal(series.time, [1801, 1907, 1908, 1910, 1911])
    assert_array_equal(series.values[:, 0], [110, 120, 130, 140, 150])


def test_a_delimited_table_may_have_the_ring_width_extension(read, write):
    series = read(write("# site\nyear\ta\tb\n1900\t1.5\tNaN\n1901\t1.25\t0.5\n", "f.rwl"))
    assert_array_equal(series["f/a"].values[:, 0], [1.5, 1.25])


def test_stacked_chronologies_with_negative_years_and_a_short_last_line(read, write):
    block = HEADER + "ABC  -1010" + "1001  3" * 10 + "\nABC  -1000" + " 990  4" * 10
    block += "\nABC   -990" + "1100 12" * 2 + "\nABC     22  .238  .110\n"
    series = read(write(block * 2, "f.crn"))
    assert list(series) == ["ABC", "ABC_2"]
    assert_array_equal(series["ABC_2"].time, range(-1010, -988))
    assert_array_equal(series["ABC_2"].values[:, 0], [1001] * 10 + [990] * 10 + [1100] * 2)


def test_a_misaligned_chronology_line_is_named(read, write):
    text = "ABC   1900" + "1001  3" * 10 + "\nABC   1910" + "1001  3" * 4 + " 1001  3" * 6
    with pytest.raises(InputError, match=r"line 2 .*Tucson"):
        read(write(text, "f.crn"))


def test_ghcn_monthly_gives_a_series_per_element(read, write):
    months = "".join(f"{month:5}  G" for month in range(1, 12)) + "-9999"
    series = read(write("".join(f"12345678000{y}TAVG{months}\n" for y in (1990, 1991)), "f.dat"))
    mean = series["12345678000/TAVG"]
    assert_array_equal(mean.values[:, 0], [*range(1, 12), np.nan] * 2)
    assert_array_equal(mean.time, np.arange("1990-01", "1992-01", dtype="datetime64[M]"))


def test_a_chronology_excludes_its_padding(read, write):
    lines = [
        "ABC   1898" + "9990  0" * 8 + "1012  3 987  4",
        "ABC   1900" + "1100 12" + "9990  0" * 9,
    ]
    series = read(write(HEADER + "\n".join(lines), "f.crn"))["ABC"]
    assert_array_equal(series.values[:, 0], [1012, 987, 1100])
    assert_array_equal(series.time, [1898, 1899, 1900])


def test_ghcn_daily_gives_a_series_per_element(read, write):
    lines = [
        f"USW000000012023{month:02}{element}"
        + "".join(f"{sign * day:5}T 7" if day <= length else "-9999   " for day in range(1, 32))
        for month, length in ((1, 30), (2, 28))
        for element, sign in (("TMAX", 1), ("TMIN", -1))
    ]
    series = read(write("\n".join(map(str.rstrip, lines)), "f.dly"))
    assert list(series) == ["USW00000001/TMAX", "USW00000001/TMIN"]
    minimum = series["USW00000001/TMIN"]
    assert_array_equal(-minimum.values[:, 0], [*range(1, 31), np.nan, *range(1, 29)])
    assert_array_equal(minimum.time, np.arange("2023-01-01", "2023-03-01", dtype="datetime64[D]"))
