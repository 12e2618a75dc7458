"""The bytes of a Zarr v3 store: chunks and metadata documents.

zarr-python spends about a millisecond under the GIL on each chunk and each array, more than the
kernels need for a series. So the codecs are called directly, and the tests read the result back
through zarr and xarray.
"""

import json
from functools import cache
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import Blosc, VLenUTF8, blosc

from sweepengine.arrays import Array
from sweepengine.store.attributes import get_attributes
from sweepengine.store.fields import LARGEST_BLOCK
from sweepengine.store.schema import Field, Manifest

ROOT = "zarr.json"
ATTRIBUTE = "sweepengine"
_CHECKSUM_BYTES = 4
_TIME_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


def get_dtype(field: Field) -> np.dtype[Any]:
    return _get_stored_dtype(field.dtype)


@cache
def _get_stored_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(object) if name == "string" else np.dtype(name).newbyteorder("<")


def create_fill_array(field: Field, rows: int) -> Array:
    chunk = np.empty((rows, *field.chunks[1:]), get_dtype(field))
    chunk[...] = field.fill  # np.full would make a string for each row
    return chunk


def encode(field: Field, chunk: Array) -> bytes:
    plain = np.ascontiguousarray(chunk, get_dtype(field)).ravel()
    raw = VLenUTF8().encode(plain) if field.dtype == "string" else plain
    return append_checksum(Blosc(**_get_blosc_options(field)).encode(raw))


def decode(field: Field, stored: bytes) -> Array:
    """An intact chunk, read-only."""
    raw = blosc.decompress(strip_checksum(stored))
    if field.dtype == "string":
        return np.asarray(VLenUTF8().decode(raw))
    return np.frombuffer(raw, get_dtype(field)).reshape(field.chunks)


def append_checksum(content: bytes) -> bytes:
    """As Zarr's crc32c codec stores it."""
    return content + int(google_crc32c.value(content)).to_bytes(_CHECKSUM_BYTES, "little")


def strip_checksum(stored: bytes) -> bytes:
    return stored[:-_CHECKSUM_BYTES]


def get_checksum(stored: bytes) -> int:
    return int.from_bytes(stored[-_CHECKSUM_BYTES:], "little")


def is_intact(stored: bytes) -> bool:
    content = strip_checksum(stored)
    return bool(content) and int(google_crc32c.value(content)) == get_checksum(stored)


def build_metadata(manifest: Manifest) -> dict[str, bytes]:
    """Every metadata document by key, the root last. The root repeats the others, consolidated."""
    descriptions = get_attributes(manifest)
    arrays = {
        field.name: _create_array_metadata(
            field, manifest.get_shape(field), descriptions[field.name]
        )
        for field in manifest.fields()
    }
    consolidated = {"kind": "inline", "must_understand": False, "metadata": arrays}
    attributes = {
        ATTRIBUTE: manifest.to_json(),
        "coordinates": " ".join(manifest.coordinate_arrays),
    }
    root = group(attributes) | {"consolidated_metadata": consolidated}
    documents = {f"{name}/{ROOT}": array for name, array in arrays.items()} | {ROOT: root}
    return {key: json.dumps(document).encode() for key, document in documents.items()}


def group(attributes: dict[str, Any]) -> dict[str, Any]:
    return {"zarr_format": 3, "node_type": "group", "attributes": attributes}


def _get_blosc_options(field: Field) -> dict[str, Any]:
    """lz4 for the bulk, where zstd takes three times as long to save little; zstd for labels."""
    floats, per_cell = field.dtype.startswith("float"), len(field.dims) > 2
    of_plan = field.chunks[0] > LARGEST_BLOCK
    cname, clevel = ("lz4", 5) if floats or per_cell or of_plan else ("zstd", 1)
    # Neighbouring cells repeat whole scores, which shuffling would tear apart.
    shuffle = field.dtype != "string" and not (floats and per_cell)
    return {"cname": cname, "clevel": clevel, "shuffle": int(shuffle), "blocksize": 0}


def _create_array_metadata(
    field: Field, shape: tuple[int, ...], description: dict[str, Any]
) -> dict[str, Any]:
    text = field.dtype == "string"
    packing = _get_blosc_options(field)
    packing["shuffle"] = ("noshuffle", "shuffle")[packing["shuffle"]]
    packing["typesize"] = 1 if text else get_dtype(field).itemsize
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": "int64" if get_dtype(field).kind in "Mm" else field.dtype,
        "dimension_names": field.dims,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": field.chunks}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": "NaN" if field.dtype.startswith("float") else field.fill,
        "codecs": [
            {"name": "vlen-utf8", "configuration": {}}
            if text
            else {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "blosc", "configuration": packing},
            {"name": "crc32c"},
        ],
        "attributes": description | _get_decoding_attributes(field),
    }


def _get_decoding_attributes(field: Field) -> dict[str, Any]:
    """What xarray needs to decode an array."""
    if (dtype := get_dtype(field)).kind in "Mm":
        unit = _TIME_UNITS[np.datetime_data(dtype)[0]]
        if dtype.kind == "m":
            return {"units": unit, "dtype": field.dtype}
        return {"units": f"{unit} since 1970-01-01", "calendar": "proleptic_gregorian"}
    # With this xarray masks the fill, and turns the integers into floats for that.
    return {"_FillValue": field.fill} if field.is_count else {}
