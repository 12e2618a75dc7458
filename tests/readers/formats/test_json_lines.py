import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sweepengine.errors import InputError

RECORDS = (
    '{"load": 1, "time": "2024-01-01T01:00:00+01:00", "host": "007", "disk": {"free": 5.5}}\n'
    '{"time": "2024-01-01T01:00:00Z", "host": "007", "load": null, "disk": {"free": 4.5}}\n'
    "\n"
    '{"time": "2024-01-01T02:00:00Z", "host": "007", "load": 2.5}\n'
)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (RECORDS, "f.jsonl"),
        ("\ufeff" + RECORDS.replace("\n", "\r\n"), "f.ndjson"),
        (RECORDS.encode("utf-16"), "f.txt"),
        (gzip.compress(RECORDS.encode()), "f.jsonl.gz"),
        ("# exported\n" + RECORDS.replace("null", "NaN"), "f.jsonl"),
    ],
    ids=["plain", "windows", "utf-16", "gzip", "comment and NaN"],
)
def test_records_are_rows_and_nested_keys_are_columns(read, write, content, name):
    series = read(write(content, name).parent, id="host")
    assert list(series) == ["007/load", "007/disk.free"]
    assert_array_equal(series["007/load"].values[:, 0], [1, np.nan, 2.5])
    assert_array_equal(series["007/disk.free"].values[:, 0], [5.5, 4.5, np.nan])
    assert series["007/load"].time[0] == np.datetime64("2024-01-01T00")
    assert series["007/load"].about.time_zone == "UTC"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"v": 1}\n{"v": [2]}\n', "to array in record 2"),
        ('[{"v": 1}, {"v": 2}]', "not one object per line"),
        ('{\n "v": [1, 2]\n}', "not one object per line"),
    ],
)
def test_other_json_is_refused_with_its_cause(read, write, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content, "f.jsonl"))


def test_strings_among_numbers_are_missing_values(read, write):
    values = ["1.5", '"unavailable"', "-2e1", '"4"']
    lines = [f'{{"t": {row}, "v": {value}, "on": true}}' for row, value in enumerate(values)]
    series = read(write("\n".join(lines), "f.jsonl"))
    assert_array_equal(series["f/v"].values[:, 0], [1.5, np.nan, -20, 4])
    assert_array_equal(series["f/on"].values[:, 0], [1] * 4)
