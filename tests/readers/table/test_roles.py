import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sweepengine as se
from sweepengine.errors import InputError
from tests.samples import small_grids

DAYS = pd.date_range("2020-01-01", periods=48).strftime("%Y-%m-%d")
CUSTOMERS = pd.DataFrame(
    {"customer": list("pqrs"), "spent": [4.5, 1, 9, 2], "visits": [3, 8, 1, 5]}
)


@pytest.mark.parametrize(
    "line",
    [
        lambda index: f"pump-{index // 16};2020-01-01T10:00:0{index % 16 // 4}+01:00;{{v}}",
        lambda index: f"pump-{index % 3};{DAYS[index // 3]};{{v}}",
        lambda index: f"pump-{index % 3};{DAYS[index]};{{v}}",
    ],
    ids=["repeated seconds", "side by side", "taking turns"],
)
def test_a_long_table_is_never_concatenated(read, table, line):
    path = table("Series;Time;Value", line)
    with pytest.raises(InputError, match="--id 'Series'"):
        read(path)
    assert [len(item.values) for item in read(path, id="Series").values()] == [16] * 3


def test_unicode_spaces_in_ids_are_normalized(read, table):
    path = table(
        "site,date,a", lambda index: f"Low{' ' if index % 5 else chr(0xA0)}Moor,{DAYS[index]},{{v}}"
    )
    assert {name: len(item.values) for name, item in read(path, id="site").items()} == {
        "Low Moor": 48
    }


def test_years_across_the_header_give_a_series_per_row(read, table):
    path = table(
        "Region,Code," + ",".join(map(str, range(1990, 2000))),
        lambda index: f"R {index},X{index}" + ",{v}" * 10,
        n=3,
    )
    result = read(path)
    assert list(result) == ["R 0", "R 1", "R 2"]
    assert result["R 1"].time.tolist() == list(range(1990, 2000))


def test_a_letter_in_an_id_does_not_fail_the_file(read, table):
    path = table(
        "agency\tvisit_no\tvisit_dt\tflow",
        lambda index: f"XY\t{200 + index}{'C' * (index == 9)}\t{DAYS[index]}\t{{v}}",
    )
    (series,) = read(path).values()
    assert (series.about.features, series.about.time_name) == (("flow",), "visit_dt")


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)])
def test_a_column_of_uuids_does_not_fail_the_file(read, tmp_path, kind):
    keys = pa.array([uuid.UUID(int=2**127 + index).bytes for index in range(3)], kind)
    pq.write_table(pa.table({"k": keys, "a": [1.5, 3, 2]}), tmp_path / "f.parquet")
    assert read(tmp_path)["f"].about.features == ("a",)


def test_a_loggers_names_are_above_its_blank_units(read, table):
    header = (
        '"TOA5","Site","CR6","9","OS","CPU:x","2","Daily"\n"TIMESTAMP","RECORD","T1_Avg","T2_Avg"'
    )
    header += '\n"TS","RN","",""\n"","","Avg","Avg"'
    path = table(header, lambda index: f'"{DAYS[index]} 00:00:00",{index},{{v}},{{v}}')
    assert list(read(path)) == ["f/T1_Avg", "f/T2_Avg"]


@pytest.mark.parametrize(
    ("header", "encoding"), [("Время,Температура", "cp1251"), ("時間,気温", "shift_jis")]
)
def test_names_are_never_corrupted(read, write, header, encoding):
    path = write(f"{header}\n0,21.5\n1,19.5\n2,20.5\n".encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read(path)
    about = read(path, encoding=encoding)["f"].about
    assert f"{about.time_name},{about.features[0]}" == header


def test_names_are_above_units_that_leave_columns_out(read, table):
    path = table(
        "A station\n yyyy  mm  tmax  rain\n           degC    mm",
        lambda index: (
            f" {2000 + index // 12} {index % 12 + 1} {{v}}{'*' * (index == 5)} {{v}}"
            + " Provisional" * (index > 45)
        ),
    )
    result = read(path)
    assert list(result) == ["f/tmax", "f/rain"]
    assert not np.isnan(result["f/tmax"].values).any()


def test_the_header_is_found_when_most_columns_start_late(read, table):
    path = table(
        "# Log\nt,a,b,c,d",
        lambda index: f"{index},{{v}}" + (",,," if index < 150 else ",{v}" * 3),
        400,
    )
    assert list(read(path)) == ["f/a", "f/b", "f/c", "f/d"]


def test_a_count_is_not_an_id_and_a_discharge_is_not_a_flag(read, table):
    path = table(
        "year,Spot Number,run_no,Q_out,Q_T",
        lambda index: f"{1900 + index},{index * 7 % 11},{index // 9},{{v}},{index % 2}",
    )
    assert list(read(path)) == ["f/Spot Number", "f/Q_out"]


def test_value_takes_patterns(read, table):
    path = table("time,t_air,t_soil,rain", lambda index: f"{index},{{v}},{{v}},0")
    assert list(read(path, value="t*")) == ["f/t_air", "f/t_soil"]


def test_features_with_an_id_in_every_row_are_one_table(read, notes):
    (series,) = read(CUSTOMERS, id="customer", features="spent,visits").values()
    assert (series.values.shape, series.about.row_names) == ((4, 2), tuple("pqrs"))
    assert "--features" in notes(CUSTOMERS)


def test_nullable_booleans_are_numbers(read):
    frame = pd.DataFrame({"on": pd.array([True, None, False], "boolean")})
    np.testing.assert_array_equal(read(frame)["on"].values[:, 0], [1, np.nan, 0])


@pytest.mark.parametrize(
    "wrap", [np.array, pd.Series, lambda x: pd.Series([*x, None], dtype="Int64")]
)
def test_integers_that_floats_would_collapse_are_refused(read, wrap):
    assert "too large" in read({"a": wrap([2**60, 2**60 + 1, 2**60 + 2])})["a"].not_numeric


def test_id_columns_are_coordinates_of_their_series(read, write):
    path = write("host,disk,t,a,b\nx/1,007,1,1,2\ny,8,1,3,4\nx/1,007,2,5,6\n")
    series = read(path, id="HOST,disk")
    assert series["x/1/007/b"].about.coords == (("host", "x/1"), ("disk", "007"))
    assert series["y/8/a"].about.coords == (("host", "y"), ("disk", "8"))
    rows = read(write("v1,v2,site\n1,2,a\n3,4,b\n"), layout="rows", id="site")
    assert rows["b"].about.coords == (("site", "b"),)


@pytest.mark.parametrize("id_name", ["host", "series", "status", "rack/slot"])
def test_queries_select_by_an_id_column(id_name):
    values = np.random.default_rng(0).normal(size=(2, 60))
    frame = pd.DataFrame({id_name: np.repeat([7, 8], 30), "cpu": values[0], "ram": values[1]})
    result = se.sweep(frame, small_grids(), id=id_name, progress=False)
    assert result.best(where={id_name: 8}).series.tolist() == ["8/cpu", "8/ram"]


def test_constant_ids_are_not_series_but_idle_readings_are(read, table):
    path = table(
        "WBAN,lat,date,SRCID,humid,errors,rain",
        lambda row: f"23907,30.6,{DAYS[row]},{5 + row // 30},80,0,{{v}}",
    )
    assert list(read(path)) == ["f/humid", "f/errors", "f/rain"]
    assert read(path, value="WBAN")["f"].values[0, 0] == 23907


def test_the_advised_id_prefers_labels_to_a_group_number(read, table):
    path = table(
        "result,table,_time,_value,probe,_field",
        lambda row: f",{row // 12},{DAYS[row % 12]},{{v}},p{row // 24},{'xy'[row // 12 % 2]}",
    )
    with pytest.raises(InputError, match="--id 'probe,_field'"):
        read(path)
    assert list(read(path, id="probe,_field")) == ["p0/x", "p0/y", "p1/x", "p1/y"]
    assert list(read(path, id="table")) == ["0", "1", "2", "3"]
