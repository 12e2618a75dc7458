import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sweepengine.errors import InputError

ROWS = "0,0.1,-3.5\n10,0.2,-2.5\n25,0.35,-4\n"
NESTINGS = {
    "1.0": lambda table: [table],
    "1.1": lambda table: [{"paleoMeasurementTable": [table]}],
    "1.3": lambda table: [{"measurementTable": [table], "model": [{"summaryTable": [table]}]}],
}


@pytest.fixture
def lipd(tmp_path):
    def write_file(columns, rows=ROWS, name="f", version="1.3", **dataset):
        columns = [
            {"number": index, **(item if isinstance(item, dict) else {"variableName": item})}
            for index, item in enumerate(columns, 1)
        ]
        dataset["paleoData"] = NESTINGS[version]({"filename": "t.csv", "columns": columns})
        with zipfile.ZipFile(tmp_path / f"{name}.lpd", "w") as archive:
            archive.writestr("bag/data/metadata.jsonld", json.dumps(dataset))
            archive.writestr("bag/data/t.csv", rows)
        return tmp_path / f"{name}.lpd"

    return write_file


def test_measurements_lie_on_the_year(read, lipd):
    columns = [
        {"variableName": "year", "units": "AD", "number": 3},
        {"variableName": "depth", "units": "cm", "number": 1},
        {"variableName": "d18O", "units": "permil", "number": 2, "missingValue": "-7"},
        "d18O",
        "notes",
    ]
    result = read(lipd(columns, "1,-3.5,1990,7,top\r\n2,-7,1980,nan,sandy\r\n", "Site.2001"))
    assert list(result) == ["Site.2001/d18O", "Site.2001/d18O_2"]
    series = result["Site.2001/d18O"]
    assert_array_equal(series.values[:, 0], [-3.5, np.nan])
    assert_array_equal(series.time, [1990, 1980])
    assert (series.about.units, series.about.time_unit) == (("permil",), "AD")


@pytest.mark.parametrize("version", NESTINGS)
@pytest.mark.parametrize("axes", [("age", "kyr BP2"), ("distance_from_top", "depth_cm")])
def test_a_second_axis_is_not_a_series_in_any_version(read, lipd, version, axes):
    (series,) = read(lipd([*axes, "d18O"], version=version)).values()
    assert (series.about.time_name, series.about.features) == (axes[0], ("d18O",))


def test_a_number_in_a_list_and_undeclared_columns(read, lipd):
    result = read(lipd(["age", {"variableName": "d18O", "number": [3]}]))
    assert result["f"].values[:, 0].tolist() == [-3.5, -2.5, -4]


def test_location_archive_and_proxy_are_coordinates(read, lipd):
    variable = {"variableName": "d18O", "proxy": "d18O", "TSid": "X1"}
    geo = {"geometry": {"coordinates": [8.5, 47.25, 400]}}
    coords = read(lipd(["age", variable], geo=geo, archiveType="coral"))["f"].about.coords
    expected = {"latitude": 47.25, "longitude": 8.5, "archive": "coral", "proxy": "d18O"}
    assert dict(coords) == expected | {"TSid": "X1"}


def test_a_file_of_a_compilation_that_lacks_the_variable_is_skipped(read, lipd, tmp_path):
    lipd(["age", "Mg", "d18O_sw"], name="a")
    other = lipd(["age", "Mg", "Sr"], name="b")
    assert list(read(tmp_path, value="d18O*")) == ["a"]
    with pytest.raises(InputError, match="not among"):
        read(other, value="d18O*")
