"""LiPD files: a zip of JSON metadata and headless CSV tables.

Each variable of a paleo measurement table is a series on that table's year, age or depth.
"""

import csv
import io
import json
import zipfile
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sweepengine.errors import InputError
from sweepengine.readers.files import FileSource
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import matches_pattern
from sweepengine.readers.sniff.cells import TextRows
from sweepengine.readers.sniff.numerals import NumberReader
from sweepengine.readers.source import MAX_TEXT_BYTES, Reading, check_size
from sweepengine.readers.table.columns import Column, InputTable
from sweepengine.readers.table.roles import build_table_series
from sweepengine.readers.vocabulary import UnknownNameError, deduplicate_names, find_names
from sweepengine.series import Coordinate

_AXES = (
    r"year(?:[ _]?(?:ad|ce|bp))?",
    r"age(?:[ _]?(?:bp|ka|median))?",
    r"(?:year|age)\b.*",
    "depth",
)
_NO_MEASUREMENT = r"(?:year|age|depth)(?:[^a-z].*|top|bottom|min|max|median)?"


def read(file: FileSource) -> Reading:
    """Read the series of every measurement table."""
    with zipfile.ZipFile(file.path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), MAX_TEXT_BYTES)
        members = {
            name.rpartition("/")[2]: name for name in archive.namelist() if "__MACOSX" not in name
        }
        metadata = [path for name, path in members.items() if name.endswith(".jsonld")]
        if not metadata:
            raise InputError("it holds no .jsonld metadata, so it is not a LiPD file.")
        dataset = json.loads(archive.read(metadata[0]).decode("utf-8-sig", errors="replace"))
        tables = [
            (description, archive.read(members[description["filename"]]))
            for description in _find_table_descriptions(dataset.get("paleoData", []))
        ]
    series, notes, errors = [], [], []
    for number, (description, raw) in enumerate(tables, 1):
        stem = file.stem if len(tables) == 1 else f"{file.stem}/table{number}"
        table, variables = _read_table(description, raw, file.options)
        try:
            reading = build_table_series(table, _resolve_roles(table, file.options), stem)
        except UnknownNameError as error:
            errors.append(str(error))
            notes.append(f"left out: LiPD tables without a variable to read\t{file.label}: {error}")
            continue
        notes += reading.notes
        for variable_series in reading.series:
            about = replace(
                variable_series.about,
                coords=_extract_coordinates(dataset, variables.get(variable_series.key, {})),
            )
            series.append(
                replace(variable_series, about=about, key=f"table{number}\t{variable_series.key}")
            )
    if errors and not series and not file.relative_path:
        raise InputError(errors[0])
    if not tables:
        raise InputError("it holds no paleo measurement table.")
    return Reading(series, notes)


def _find_table_descriptions(node: Any) -> list[dict[str, Any]]:
    """Find the measurement tables, which each version of LiPD nests in its own way."""
    if isinstance(node, dict) and "columns" in node:
        return [node]
    if isinstance(node, dict):
        node = [child for key, child in node.items() if "model" not in key.lower()]
    return (
        [x for child in node for x in _find_table_descriptions(child)]
        if isinstance(node, list)
        else []
    )


def _read_table(
    description: dict[str, Any], raw: bytes, options: ReadOptions
) -> tuple[InputTable, dict[str, Any]]:
    """Read a table, and return with it the metadata of each column by name."""
    lines = io.StringIO(raw.decode("utf-8-sig", errors="replace"), newline=None)
    cells = TextRows.from_rows([*csv.reader(lines), []], options)
    # A variable of several columns is an ensemble, which is a model's output.
    numbers = [
        np.ravel(v.get("number", index)) for index, v in enumerate(description["columns"], 1)
    ]
    single = {
        int(n[0]) - 1: v
        for n, v in zip(numbers, description["columns"], strict=True)
        if len(n) == 1
    }
    names = deduplicate_names(
        [str(_get_first_value(v, "variableName", "parameter") or "value") for v in single.values()]
    )
    rows = np.flatnonzero(cells.widths)
    table = InputTable([], lines=rows + 1, separator=",")
    for name, text, variable in zip(
        names, cells.iter_columns(rows, [*single]), single.values(), strict=True
    ):
        unit = str(variable.get("units") or "")
        marker = str(variable.get("missingValue", description.get("missingValue")))
        column = Column(name, text, "" if unit.lower() in ("na", "unitless") else unit)
        column.markers = ReadOptions(missing=(marker,)).missing_numbers
        column.is_key = matches_pattern(_NO_MEASUREMENT, name)
        table.columns.append(column)
    reader = NumberReader(table, replace(options, decimal="."))
    table.columns = list(map(reader.to_numeric, reader.cast_plain_columns(table.columns)))
    return table, dict(zip(names, single.values(), strict=True))


def _resolve_roles(table: InputTable, options: ReadOptions) -> ReadOptions:
    """Name the time axis where the user has not, and keep the values that this table has."""
    numeric = [column for column in table.columns if column.kind == "number"]
    free = [
        c.name
        for c in numeric
        if c.name not in options.requested_columns and np.isfinite(c.cells).any()
    ]
    axes = (name for pattern in _AXES for name in free if matches_pattern(pattern, name))
    if not options.requested_columns and all(column.is_key for column in numeric):
        raise UnknownNameError("a measurement table holds no measured numbers.")
    present = []
    for name in options.value:
        with suppress(UnknownNameError):
            find_names([name], [column.name for column in table.columns], "--value")
            present.append(name)
    time, value = options.time or next(axes, None), tuple(present) or options.value
    return replace(options, time=time, value=value, layout="columns")


def _extract_coordinates(
    dataset: dict[str, Any], variable: Any
) -> tuple[tuple[str, Coordinate], ...]:
    geo = dataset.get("geo") or {}
    point: list[Any] = (geo.get("geometry") or {}).get("coordinates") or []
    longitude, latitude, *_ = *point, geo.get("longitude"), geo.get("latitude")
    coordinates = {
        "latitude": latitude,
        "longitude": longitude,
        "archive": dataset.get("archiveType"),
        "proxy": _get_first_value(variable, "proxy", "proxyObservationType"),
        "TSid": _get_first_value(variable, "TSid", "tsid", "TSID"),
    }
    return tuple(
        (name, value) for name, value in coordinates.items() if isinstance(value, Coordinate)
    )


def _get_first_value(metadata: dict[str, Any], *keys: str) -> Any:
    return next((metadata[key] for key in keys if metadata.get(key)), None)
