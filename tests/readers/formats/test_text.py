import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sweepengine.errors import InputError
from sweepengine.readers import ReadOptions, find_sources

NAN = np.nan
BODY = "2024-01-30,1.5,10\n2024-01-31,-2.25,20\n2024-02-01,1234.5,30\n"
CLEAN = "date,a,b\n" + BODY
DAYS = np.array(["2024-01-30", "2024-01-31", "2024-02-01"], "datetime64[s]")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_TABLE = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands apostrophes": CLEAN.replace("1234", "1'234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "spaces": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "space after comma": CLEAN.replace(",", ", "),
    "markdown": "|date|a|b|\n|---|---|---|\n|" + BODY.replace(",", "|").replace("\n", "|\n|")[:-1],
    "code fence": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Station 4, north side\n\n" + CLEAN,
    "padded title": "Report,,\n,,\n" + CLEAN,
    "metadata": "Serial,1234\nExported,2024-03-01\nLat,45.1,7.2\n" + CLEAN,
    "numeric metadata": "lat,lon,height\n45.1,7.2,300\n\n" + CLEAN,
    "many comments": "# it's a \"note, 1, 2\n" * 5000 + CLEAN,
    "commented header": "# by hand\n# date a b\n" + BODY.replace(",", " "),
    "commented-out row": CLEAN.replace("2024-01-31", "#2024-01-30,7,7\n2024-01-31"),
    "group names": ",Inside,Outside\n" + CLEAN,
    "units": "date,a,b\n,°C,kg\n" + BODY,
    "units with exponents": "date,a,b\nTS,W m-2,umol m-2 s-1\n,Avg,WVc\n" + BODY,
    "units under a date format": ",a,b\n,Kind,Kind\nYYYY-MM-DD,[Wh],[Wh]\n" + BODY,
    "serial numbers": ",2100,2100\n,a,b\n,Counter,Analog\nYYYY-MM-DD,kWh,kW\n" + BODY,
    "star remark": CLEAN.replace("\n2024-01-31", "\n* sensor swapped, 3\n2024-01-31"),
    "star comments": '* A "profiler\n*\n** cast 3, 5, 7\n# note\n*END*\n' + CLEAN,
    "block comment": "/* DATA:\nCitation:\tA, 2001\n\t1\t2\t3\n*/\n" + CLEAN.replace(",", "\t"),
    "names in comments": "# name 0 = date: Day\n# name 1 = a: A [m]\n# name 2 = b: B\n*END*\n"
    + BODY.replace(",", "  "),
    "dashes for units": "date,a,b\n-,-,-\n" + BODY,
    "logger header": "TOA5,x,y\ndate,a,b\nTS,Deg C,Volts\n,Avg,Smp\n" + BODY,
    "empty rows": CLEAN.replace("\n2024-01-31", "\n\n,,\n2024-01-31") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "remark": CLEAN.replace("\n2024-01-31", "\nbattery changed\n2024-01-31"),
    "totals": CLEAN + "Total,1233.75,60\nMean,411.25,20\n",
    "unlabelled totals": CLEAN + ",1233.75,60\n",
    "footer": CLEAN + "\nSource: our lab, 2024\nRows,3\n",
    "joined exports": CLEAN.replace("2024-02-01", "date,a,b\n2024-02-01"),
    "typographic minus": CLEAN.replace(",-", ",−"),
    "brackets": CLEAN.replace("-2.25", "(2.25)"),
    "trailing minus": CLEAN.replace("-2.25", "2.25-"),
    "currency": CLEAN.replace(",1.5", ",$1.5").replace(",-", ",-$").replace(",123", ",$123"),
    "units in cells": CLEAN.replace("0\n", "0 %\n"),
    "exponents": CLEAN.replace("1234.5", "1.2345D+03"),
    "units in words": "date,a,b\nGregorian,Torr,Ampere\n" + BODY,
    "wide footer": CLEAN + "Exported by Ann, today, in haste, unchecked\n",
    "row counter": ",date,a,b\n" + "".join(f"{n},{x}\n" for n, x in enumerate(BODY.split())),
    "hash counter": "#,date,a,b\n" + "".join(f"{n},{x}\n" for n, x in enumerate(BODY.split())),
    "text column": "date,a,b,note\n" + BODY.replace("\n", ',"ok, so\nfar"\n'),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_irregular_file_reads_as_the_clean_one(read, write, content):
    result = read(write(content))
    assert list(result) == ["f/a", "f/b"]
    assert_array_equal(result["f/a"].values[:, 0], [1.5, -2.25, 1234.5])
    assert_array_equal(result["f/b"].values[:, 0], [10, 20, 30])
    assert_array_equal(result["f/a"].time, DAYS)


READINGS = {
    "one column": ("v\n1\n2\n", {}, {"f": [1, 2]}),
    "no header": ("1.5\n2\n", {}, {"f": [1.5, 2]}),
    "no header, first missing": ("NaN\n1.5\n2\n", {}, {"f": [NAN, 1.5, 2]}),
    "no header, two columns": ("5,2.5\n4,1\n", {}, {"f/column1": [5, 4], "f/column2": [2.5, 1]}),
    "no header, stray word": ("2024-01-01,err\n2024-01-02,1\n", {}, {"f": [NAN, 1]}),
    "gap in one column": ("v\n1\n\n3\n\n", {}, {"f": [1, NAN, 3]}),
    "gap without time": ("a,b\n1,2\n,\n3,4\n", {}, {"f/a": [1, NAN, 3], "f/b": [2, NAN, 4]}),
    "one column of decimal commas": ("v\n1,5\n2,25\n", {}, {"f": [1.5, 2.25]}),
    "words for missing": ("t,v\n1,n/a\n2,***\n3,4\n4,#DIV/0!\n", {}, {"f": [NAN, NAN, 4, NAN]}),
    "failed readings": ("t,v\n1,error\n2,3\n3,4\n4,error\n", {}, {"f": [NAN, 3, 4, NAN]}),
    "sentinels": (
        "t,v\n1,-99.90\n2,x\n3,x\n4,5\n",
        {"missing": [-99.9, "X"]},
        {"f": [NAN] * 3 + [5]},
    ),
    "infinity": ("t,v\n1,inf\n2,3\n", {}, {"f": [np.inf, 3]}),
    "empty column": ("t,a,b\n1,,2\n2,,3\n", {}, {"f/b": [2, 3]}),
    "only an empty column": ("t,a\n1,\n2,\n", {}, {"f": [NAN, NAN]}),
    "header only": ("time,v\n", {}, {"f": []}),
    "one row": ("time,v\n1,2\n", {}, {"f": [2]}),
    "short row": ("t,a,b\n1,2,90\n2,3\n3,4,80\n", {}, {"f/a": [2, 3, 4], "f/b": [90, NAN, 80]}),
    "repeated names": ("t,a,a\n1,2,3\n", {}, {"f/a": [2], "f/a_2": [3]}),
    "numbers as names": ("time,101,205\n1,2,3\n2,4,5\n", {}, {"f/101": [2, 4], "f/205": [3, 5]}),
    "pandas defaults": (",0\n0,1.5\n1,2.5\n", {}, {"f": [1.5, 2.5]}),
    "pandas, no index": ("0,1\n.5,1.5\n.2,2.5\n", {}, {"f/0": [0.5, 0.2], "f/1": [1.5, 2.5]}),
    "three decimals": ("t;v\n1;7,870\n2;8,045\n", {}, {"f": [7.87, 8.045]}),
    "three decimals, point": ("t;v\n1;7.870\n2;8.045\n", {}, {"f": [7.87, 8.045]}),
    "mark from a neighbour": ("a;b\n1.234;0,5\n987;1\n", {}, {"f/a": [1234, 987], "f/b": [0.5, 1]}),
    "amounts": ('t,v\n1,"1,234"\n2,987\n', {}, {"f": [1234, 987]}),
    "mark given": ("t;v\n1;1.234\n2;987\n", {"decimal": "comma"}, {"f": [1234, 987]}),
    "names with spaces": ("Age (ka)  v (m)\n1 5\n2 6\n", {}, {"f": [5, 6]}),
    "aligned names": (
        "t   Water temp   Sal\n1   5   30\n",
        {},
        {"f/Water temp": [5], "f/Sal": [30]},
    ),
    "spaced hundreds": (
        "Title\n\n300 200\n100 500\n",
        {"header": 0, "value": 2},
        {"f": [200, 500]},
    ),
    "first reading failed": ("v\nerror\n1\n2\n", {}, {"f": [NAN, 1, 2]}),
    "cut off": ("t,a,b\n1,2,3\n2,3,4\n3,4", {}, {"f/a": [2, 3, 4], "f/b": [3, 4, NAN]}),
    "codes": ("t,seat,v\n1,12A,5\n2,3F,6\n", {}, {"f": [5, 6]}),
    "spaced times": ("time v\n2024-01-01 10:00 5\n2024-01-01 11:00 6\n", {}, {"f": [5, 6]}),
    "temperature named T": ("T,p\n5,1\n9,2\n4,2\n", {}, {"f/T": [5, 9, 4], "f/p": [1, 2, 2]}),
    "lone column named time": ("time\n5\n3\n", {}, {"f": [5, 3]}),
    "no time": ("t,v\n1,5\n2,6\n", {"time": "none"}, {"f/t": [1, 2], "f/v": [5, 6]}),
    "value in any case": ("t,Temp (K),b\n1,5,0\n", {"value": "temp"}, {"f": [5]}),
    "value by number": ("7,5,0\n3,6,0\n", {"value": 2}, {"f": [5, 6]}),
    "names given": ("t,a\n1,2,3\n", {"columns": "t,a,b"}, {"f/a": [2], "f/b": [3]}),
    "header given": ("1,2\n3,4\n5,6\n", {"header": 2}, {"f/3": [5], "f/4": [6]}),
    "first value is stars": ("***,1.5\n7,2\n3,1\n", {"value": 2}, {"f": [1.5, 2, 1]}),
    "padded integers": (
        "id, a, b\nh 3, 4, 5\nh 4, 6, 7\n",
        {"id": "id", "value": "a"},
        {"h 3": [4], "h 4": [6]},
    ),
    "spelled units": ("p,q\ndecibar,Degrees Celsius\n5,2\n", {}, {"f/p": [5], "f/q": [2]}),
    "repeated units": ("p,q,r\nfoo,foo,bar\n5,2,3\n", {}, {"f/p": [5], "f/q": [2], "f/r": [3]}),
    "ids stay text": ("id,t,v\n007,1,1\n7,1,2\n007,2,3\n", {"id": "ID"}, {"007": [1, 3], "7": [2]}),
    "odd ids": ("id,v\nNA,1\n#2,2\nmax,3\n", {"id": "id"}, {"NA": [1], "#2": [2], "max": [3]}),
    "ids, two values": ("id,a,b\nx,1,2\n", {"id": "id"}, {"x/a": [1], "x/b": [2]}),
    "ids, failed row": ("id,v\na,1\nb,error\na,3\n", {"id": "id"}, {"a": [1, 3], "b": [NAN]}),
    "an id like a total": (
        "id,v\na,1\nmean,2\na,3\nmean,4\na,5\nmean,\n",
        {"id": "id"},
        {"a": [1, 3, 5], "mean": [2, 4, NAN]},
    ),
    "ids, totals": ("id,v\na,1\na,3\nTotal,4\n", {"id": "id"}, {"a": [1, 3]}),
    "rows": ("id,V1,V2,V3\n007,1,,3\nb,4,,\n", {"layout": "rows"}, {"007": [1, NAN, 3], "b": [4]}),
    "names with numbers": (
        "b 2\t5\t6\nb 3\t7\t8\n",
        {"layout": "rows"},
        {"b 2": [5, 6], "b 3": [7, 8]},
    ),
    "accents": ("id,v\n\u00e9,1\ne\u0301,2\n", {"id": "id"}, {"\u00e9": [1, 2]}),
    "totals without time": ("id,t,v\na,1,1\na,2,3\nTotal,,4\n", {"id": "id"}, {"a": [1, 3]}),
    "ragged rows": (
        "a,1,2,3\nb,4\nc,5,6\n",
        {"layout": "rows"},
        {"a": [1, 2, 3], "b": [4], "c": [5, 6]},
    ),
    "rows under years": (
        "Country,Code,2001,2002,2003\nPeru,PE,5,6,7\n",
        {"layout": "rows"},
        {"Peru": [5, 6, 7]},
    ),
    "rows under dates": ("x,2024-01-01,2024-01-02\na,5,6\n", {"layout": "rows"}, {"a": [5, 6]}),
}


@pytest.mark.parametrize(("content", "options", "expected"), READINGS.values(), ids=READINGS)
def test_values_and_names(read, write, content, options, expected):
    result = read(write(content), **options)
    assert list(result) == list(expected)
    for name, values in expected.items():
        assert_array_equal(result[name].values[:, 0], values)


REFUSALS = {
    "more fields than names": ("t,a\n1,2,3\n2,3,4\n", {}, "3 fields.*2 names.*--columns"),
    "fewer fields than names": ("t,a,b\n1,2\n2,3\n", {}, "2 fields.*3 names.*--columns"),
    "unquoted thousands": ("t,a\n1,5\n2,1,234\n3,6\n", {}, "line 3.*needs quotes"),
    "field lost midway": ("t,a,b\n1,2,90\n2,85\n3,4,80\n", {}, "line 3.*which is missing"),
    "gap between spaces": ("t a b\n1 2 3\n2 3\n3 4 3\n", {}, "line 3.*which is missing"),
    "decimal or thousands": ("t\tv\n1\t1,234\n2\t2,345\n", {}, "'1,234' .line 2.*--decimal"),
    "point or thousands": ("t;v\n1;1.234\n2;987\n", {}, "'1.234'.*--decimal"),
    "two decimal marks": ("t;v\n1;1,5\n2;2,5\n3;3.5\n", {}, "'3.5' .line 4"),
    "one column or two": ("12,5\n11,25\n", {}, "--separator comma or --decimal comma"),
    "second table": (CLEAN + "date,b,a\n" + BODY, {}, "line 5.*second table"),
    "stray quote": ('t,v,n\n1,2,"a\n2,3,b\n3,4,c"\n4,5,d\n', {}, "quote opened on line 2"),
    "long table": ("host,t,v\na,1,1\nb,1,2\na,2,3\nb,2,4\n", {}, "--id 'host'"),
    "long table, numbered": ("s,t,v\n07,1,1\n08,1,2\n07,2,3\n08,2,4\n", {}, "--id 's'"),
    "mixed units": ("t,v\n1,900\n2,800\n3,1.2K\n", {}, "'1.2K' .line 4.*unit"),
    "row without id": ("id,v\na,1\n,2\na,3\n", {"id": "id"}, "line 3 has no 'id'"),
    "unknown column": (CLEAN, {"time": "dates"}, "--time 'dates'.*Did you mean 'date'"),
    "words for time": ("k,v\na,1\nb,2\n", {"time": "k"}, "neither numbers nor dates"),
    "record types": (
        "200,m1,30\n300,1,2,3,4,5\n300,2,3,4,5,6\n200,m2,30\n300,1,7,8,9,1\n300,2,6,5,4,3\n",
        {},
        "several record types.*NEM12",
    ),
    "one long line": ("1," * 300_000, {}, "line 1 is over the limit of 200,000 fields"),
    "one long word": ("v\n1\n" + "x" * 2**24, {}, "line 3 is over the limit"),
    "no numbers": ("a,b\nx,y\nz,w\n", {}, "no column of numbers"),
    "empty": ("", {}, "empty"),
    "binary": (bytes(range(256)) * 9, {}, "not text"),
    "web page": ("<!DOCTYPE html>\n<p>404</p>\n", {}, "HTML"),
}


@pytest.mark.parametrize(("content", "options", "message"), REFUSALS.values(), ids=REFUSALS)
def test_ambiguous_file_is_refused_with_its_cause(read, write, content, options, message):
    with pytest.raises(InputError, match=rf"f\.csv: .*{message}"):
        read(write(content), **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_names_and_units_survive_the_encoding(read, write, encoding):
    about = read(write("Zeit [s];Größe (µm)\n1;2,5\n2;3\n".encode(encoding)))["f"].about
    assert (about.features, about.units) == (("Größe",), ("µm",))
    assert (about.time_name, about.time_unit) == ("Zeit", "s")


def test_other_encodings_can_be_named(read, write):
    result = read(write("t,温度\n1,2\n".encode("gbk")), encoding="gbk")
    assert result["f"].about.features == ("温度",)


def test_a_row_of_units_gives_the_units(read, write):
    assert read(write(SAME_TABLE["units"]))["f/b"].about.units == ("kg",)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "zip"])
def test_compressed_file_is_named_after_its_stem(read, write, suffix):
    packers = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
    pack = packers.get(suffix, lambda raw: pa.compress(raw, "zstd", asbytes=True))
    path = write(pack(EUROPEAN.encode()), f"f.CSV.{suffix}")
    if suffix == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("inner.csv", EUROPEAN)
    assert_array_equal(read(path.parent)["f/b"].values[:, 0], [10, 20, 30])


def test_oversized_file_is_refused_unread(read, write):
    path = write("")
    with path.open("wb") as sparse:
        sparse.truncate(3 * 10**9)
    with pytest.raises(InputError, match="2 GB"):
        read(path)


def test_file_that_unpacks_past_the_limit_is_refused(read, write):
    with pytest.raises(InputError, match="2 GB"):
        read(write(gzip.compress(b"1\n" * 2**22) * 1000, "f.csv.gz"))


def test_text_in_the_value_column_is_reported_as_not_numeric(read, write):
    path = write("date,v\n2024-01-01,up\n2024-01-02,down\n")
    assert "'up'" in read(path)["f"].not_numeric
    assert "'up'" in read(path, value="v")["f"].not_numeric


def test_notes_list_the_excluded_columns(write):
    path = write("Title\nno,t,v,who\n1,1,5,x\n2,2,oops,y\n3,3,6,z\nTotal,,11,\n")
    notes = "\n".join(find_sources(path, ReadOptions())[0].read().notes)
    for fact in ("time: 't'", "header on line 2", "'oops' (line 4)", "'who'", "'no'", "Total"):
        assert fact in notes


@given(
    rows=st.lists(
        st.tuples(*[st.none() | st.floats(allow_nan=False) | st.integers(-9999, 9999)] * 2),
        min_size=1,
        max_size=90,
    ),
    style=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]),
    title=st.sampled_from(["", "A title\n", "# note\n\n"]),
)
def test_numbers_round_trip_exactly(read, tmp_path_factory, rows, style, title):
    separator, decimal = style
    rows = [(0.5, 0.5), *rows]
    lines = [
        separator.join("" if cell is None else repr(cell) for cell in (time, *row))
        for time, row in enumerate(rows)
    ]
    path = tmp_path_factory.getbasetemp() / "f.txt"
    path.write_text(title + "\n".join([separator.join("tab"), *lines]).replace(".", decimal))
    result = read(path, features="a,b", missing="none")["f"]
    assert_array_equal(result.values, np.array(rows, float))
    assert_array_equal(result.time, np.arange(len(rows)))


def test_rows_mix_plain_columns_with_others(read, write):
    text = "site;2001;2002;2003\na;1.5;1.234;n/a\nb;;1.234,5;7\n"
    result = read(write(text), layout="rows")
    np.testing.assert_array_equal(result["a"].values[:, 0], [1.5, 1234])
    np.testing.assert_array_equal(result["b"].values[:, 0], [np.nan, 1234.5, 7])


def test_rows_exclude_totals_and_remarks_but_not_a_series_that_is_called_total(read, write):
    text = "site,2001,2002,2003,remark\na,1,2,3,dry\nb,10,20,30,wet\n"
    result = read(write(text + "Total,11,22,33,\n"), layout="rows")
    assert list(result) == ["a", "b"]
    assert_array_equal(result["b"].time, [2001, 2002, 2003])
    assert list(read(write(text + "Total,5,6,7,\n"), layout="rows")) == ["a", "b", "Total"]


@pytest.mark.parametrize(
    "header",
    ["2001,2002,2003,site\n", "2003,2002,2001,site\n", "v1,v2,v3,site\n", "Jan,Feb,Mar,site\n", ""],
)
def test_rows_named_in_the_last_column_are_refused_with_a_remedy_that_works(read, write, header):
    path, name = write(header + "4,2,3,a\n5,6,7,b\n"), "site" if header else "column4"
    with pytest.raises(InputError, match=f"first point.*--id '{name}'"):
        read(path, layout="rows")
    result = read(path, layout="rows", id=name)
    assert {name: list(s.values[:, 0]) for name, s in result.items()} == {
        "a": [4, 2, 3],
        "b": [5, 6, 7],
    }


@pytest.mark.parametrize(
    ("header", "first"), [("0,1,2,3\n", "0"), ("v1,v2,v3,v4\n", "v1"), ("", "column1")]
)
def test_the_id_that_is_advised_for_names_in_the_first_column_is_that_column(
    read, write, header, first
):
    path = write(header + "1.5,2,3,4\n2.5,6,7,8\n")
    with pytest.raises(InputError, match=f"holds the names, add --id '{first}'"):
        read(path, layout="rows")
    result = read(path, layout="rows", id=first)
    assert list(result) == ["1.5", "2.5"]
    assert_array_equal(result["1.5"].values[:, 0], [2, 3, 4])


def test_rows_numbered_in_the_last_column_are_refused(read, write):
    with pytest.raises(InputError, match="--id 'id'"):
        read(write("v1,v2,v3,id\n4,2,3,11\n5,6,7,12\n"), layout="rows")


@pytest.mark.parametrize(
    "text", ["1.5,2,3\n2.5,6,7\n", "1,5;2;3\n2,5;6;7\n", "2001,2002,2003,2004\n1,2,3,4\n5,6,7,8\n"]
)
def test_rows_without_names_do_not_lose_their_first_point_by_default(read, write, text):
    with pytest.raises(InputError, match="column of names"):
        read(write(text), layout="rows")
    assert len(read(write(text), layout="rows", id="1")) == 2


@pytest.mark.parametrize(
    ("text", "options", "names"),
    [
        ("101,2.5,3,4\n105,6,7,8\n", {}, ["101", "105"]),
        ("V1,V2,V3,V4\n1,2.5,3,4\n2,6,7,8\n", {}, ["1", "2"]),
        ("depth,2001,2002,2003,note\n1.5,2.5,3,4,x\n2.5,6,7,8,y\n", {}, ["1.5", "2.5"]),
        ("firm,2003,2002,2001\na,2.5,3,4\nb,6,7,8\n", {}, ["a", "b"]),
        ("0,1,2,3\na,2.5,3,4\nb,6,7,8\n", {}, ["a", "b"]),
        ("0,1,2,site\n2.5,3,4,a\n6,7,8,b\n", {"id": "site"}, ["a", "b"]),
    ],
)
def test_rows_may_have_numbers_for_names_and_headings(read, write, text, options, names):
    result = read(write(text), layout="rows", **options)
    assert list(result) == names
    assert_array_equal(result[names[0]].values[:, 0], [2.5, 3, 4])


@pytest.mark.parametrize("names", [("瘈戞骤", "瘑藊"), ("盌砖", "暖如")])
def test_short_utf_8_is_not_detected_as_another_encoding(read, write, names):
    text = f"time;{';'.join(names)}\n0;2.5;3\n1;2.5;3\n2;2.5;3\n\nend\n"
    assert list(read(write(text))) == [f"f/{name}" for name in names]


def test_no_break_spaces_separate_columns_unless_they_group_thousands(read, write):
    result = read(write("time\xa0a\xa0b\n1\xa02.5 1\xa0200\n2\xa03.5 1\xa0300\n"))
    assert_array_equal(result["f/a"].values[:, 0], [2.5, 3.5])
    assert_array_equal(result["f/b"].values[:, 0], [1200, 1300])


def test_an_empty_comment_above_one_column_is_not_a_header(read, write):
    assert read(write("# a b c\n#\n 1.5\n 2.5\n", "f.txt"), separator="space")["f"].values.size == 2


def test_a_bare_column_of_whole_numbers_is_not_ambiguous(read, write):
    assert read(write("0\n1\n6\n0\n1\n"))["f"].values[:, 0].tolist() == [0, 1, 6, 0, 1]


@pytest.mark.parametrize("last", ["7", "seven"])
def test_types_inferred_from_a_sample_are_checked_on_all_rows(read, write, last):
    rows = [f'"{index}{".5" * (index > 9)}","{index % 7}"' for index in range(90_000)]
    series = read(write("\n".join(["a,b", *rows, f"{last},1", "3.5,2\n"])))
    assert_array_equal(series["f/a"].values[[0, 10, -2], 0], [0, 10.5, 7 if last == "7" else NAN])
    assert_array_equal(series["f/b"].values[:8, 0], np.arange(8) % 7)


@pytest.mark.parametrize("name", ["f.csv", "f.csv.gz"])
def test_too_many_lines_are_refused_unless_ids_split_them(read, write, monkeypatch, name):
    monkeypatch.setattr("sweepengine.readers.formats.text.MAX_POINTS", 100)
    content = b"id,v\n" + b"a,1\nb,2\n" * 60
    path = write(gzip.compress(content) if name.endswith("gz") else content, name)
    with pytest.raises(InputError, match=r"more lines than the limit.*--id"):
        read(path)
    assert len(read(path, id="id")["b"].values) == 60


def test_a_header_of_over_a_megabyte_is_read(read, write):
    names = [f"{'sensor' * 200}_{index}" for index in range(1000)]
    assert len(read(write(",".join(names) + "\n" + ",".join(["1.5"] * 1000) + "\n"))) == 1000
