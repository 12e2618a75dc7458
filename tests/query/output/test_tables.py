import csv
import json

import numpy as np
import pandas as pd
import pytest

from sweepengine.errors import InputError
from sweepengine.query.output.tables import export

NAMES = ["=1+1", " @sum", "-a", "\x1b[2Jx", "-5", "007", 'é,"q"']


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "series": NAMES,
            "time": [pd.Timestamp("2024-01-01 12:00"), *range(6)],
            "+value": [1.2345678901234567e-12, 1e12 + 0.25, -1.5, np.nan, 0, 1, 2],
            "k": pd.array([2, None, 3, 4, 5, 6, 7], "Int64"),
        }
    )


def test_csv_keeps_numbers_exact_and_formulas_as_text(table, tmp_path):
    export(table, tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text("utf-8").splitlines())
    assert header == ["series", "time", "'+value", "k"]
    assert [row[0] for row in rows] == ["'=1+1", "' @sum", "'-a", r"\x1b[2Jx", *NAMES[4:]]
    assert [float(row[2]) for row in rows[:3]] == table["+value"][:3].tolist()
    assert [row[3] for row in rows[:2]] == ["2", ""]
    assert table.series.tolist() == NAMES


@pytest.mark.parametrize("name", ["a;=1+1", "a; @x;-b", 'a;"=1+1', "a,b;+c", ";=1"])
@pytest.mark.parametrize("delimiter", ",;")
def test_no_cell_is_a_formula_whichever_delimiter_splits_the_csv(tmp_path, name, delimiter):
    export(pd.DataFrame({"row": [1], name: [name]}), tmp_path / "out.csv")
    rows = csv.reader((tmp_path / "out.csv").read_text().splitlines(), delimiter=delimiter)
    cells = [cell.lstrip(' "') for row in rows for cell in row]
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == []


def test_json_is_exact_and_has_null_for_gaps(table, tmp_path):
    export(table, tmp_path / "out.json")
    first, second, _, fourth, *_ = records = json.loads((tmp_path / "out.json").read_text())
    assert [record["series"] for record in records] == NAMES
    assert (tmp_path / "out.json").read_bytes().isascii()
    assert (first["time"], first["+value"]) == ("2024-01-01T12:00:00", table["+value"][0])
    assert (first["k"], second["k"], fourth["+value"]) == (2, None, None)


@pytest.mark.parametrize("n_rows", [0, 300_000])
def test_json_of_any_length_parses(tmp_path, n_rows):
    export(pd.DataFrame({"row": np.arange(n_rows)}), tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == [{"row": n} for n in range(n_rows)]


def test_parquet_takes_a_column_of_dates_and_numbers(table, tmp_path):
    export(table, tmp_path / "out.parquet")
    back = pd.read_parquet(tmp_path / "out.parquet")
    assert back.series.tolist() == NAMES and back.time[1] == "0"
    pd.testing.assert_frame_equal(back[["+value", "k"]], table[["+value", "k"]])


def test_the_text_table_cannot_steer_a_terminal_and_keeps_small_changes(table, tmp_path):
    export(table, tmp_path / "out.txt")
    text = (tmp_path / "out.txt").read_text("utf-8")
    assert "\x1b" not in text and "1000000000000.25" in text and "1.23457e-12" in text


@pytest.mark.parametrize("name", ["out.xlsx", "clean.lpd", "absent/out.csv"])
def test_a_target_that_cannot_be_written_is_refused(table, tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"):
        export(table, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "format"), [("best", None), ("best.out", "csv")])
def test_a_name_without_a_known_suffix_can_get_csv(tmp_path, name, format):
    export(pd.DataFrame({"a": [1], "b": [2]}), tmp_path / name, format)
    assert (tmp_path / name).read_text() == "a,b\n1,2\n"


def test_floats_of_every_size_read_back_exactly_and_as_floats(tmp_path):
    values = np.random.default_rng(0).normal(size=(50, 1)) * 10.0 ** np.arange(-12, 22)
    values = [*values.ravel().tolist(), *values.round().ravel().tolist(), 1e-4, 1e9]
    for name in ("out.csv", "out.json"):
        export(pd.DataFrame({"x": values}), tmp_path / name)
    from_csv = map(json.loads, (tmp_path / "out.csv").read_text().split()[1:])
    from_json = (record["x"] for record in json.loads((tmp_path / "out.json").read_text()))
    assert list(map(repr, from_csv)) == list(map(repr, from_json)) == list(map(repr, values))


@pytest.mark.parametrize("corner", [1.0, np.inf])
def test_adjacent_columns_of_floats_keep_their_places(tmp_path, corner):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 5)), columns=list("abcde"))
    wide.insert(2, "name", ["x", "y,z", "],["])
    wide.iloc[0, 0], wide.iloc[1, 1], wide.iloc[2, 5] = corner, np.nan, np.nan
    export(wide, tmp_path / "out.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), wide)


def test_a_gap_in_a_lone_column_keeps_its_line(tmp_path):
    export(pd.DataFrame({"x": [1.5, np.nan, 2.0]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == 'x\n1.5\n""\n2.0\n'


@pytest.mark.parametrize("name", ["out.csv", "out.json", "out.txt", "out.parquet"])
def test_frames_that_differ_are_written_as_their_concatenation(tmp_path, name):
    frames = [
        pd.DataFrame({"series": [], "k": []}),
        pd.DataFrame({"series": ["a"], "k": [1], "reason": [""]}),
        pd.DataFrame({"series": ["longer", "c"], "k": [2, 3], "x": [0.5, 1], "reason": ["", "r"]}),
    ]
    export(iter(frames), tmp_path / name)
    export(pd.concat(frames[1:], ignore_index=True), whole := tmp_path / f"whole{name}")
    if name == "out.parquet":
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / name), pd.read_parquet(whole))
    else:
        assert (tmp_path / name).read_text() == whole.read_text()
