"""The description of one array, and of a layer of them."""

import re
from dataclasses import dataclass
from typing import Any

SMALLEST_BLOCK, LARGEST_BLOCK = 256, 2048  # series per chunk of a layer's columns
SLOTS = 2**16  # slots per chunk of a ragged array
MOST_COORDINATES = 32  # of the series, that get an array of their own
POINTS = "points"
PENDING, OK, FAILED, SKIPPED = "pending", "ok", "failed", "skipped"
NO_PART = -1
ABSENT = -3  # the fill of integer arrays: neither a label nor a count

_COUNT = re.compile("(^|_)(n_(?!features)[a-z]+|ties)$")
_FILLS = {"string": "", "uint8": 255, "uint64": 0, "float32": float("nan"), "float64": float("nan")}
_FILLS |= dict.fromkeys(("datetime64", "timedelta64"), -(2**63))  # NaT
_FILLS |= {"bool": False}


@dataclass(frozen=True)
class Field:
    """One Zarr array."""

    name: str
    dtype: str
    dims: tuple[str, ...]
    chunks: tuple[int, ...]
    fill: Any
    is_count: bool = False  # for which the fill means that nothing was counted

    def list_chunk_indices(self, n_rows: int) -> range:
        return range(-(-n_rows // self.chunks[0]))

    def key(self, *position: int) -> str:
        indices = ".".join(map(str, position))
        return f"{self.name}/c.{indices}{'.0' * (len(self.dims) - len(position))}"


@dataclass(frozen=True)
class Layer:
    """Arrays that are filled together. `columns["status"]` is the done mark, written last."""

    name: str
    columns: dict[str, Field]
    ragged: dict[str, Field]
    slots: dict[str, str]  # for each ragged array, the stem of its `_start` and `_count` columns


def choose_block_size(n_series: int) -> int:
    """For a new store. Each block costs the same files, but a few are needed to share the work."""
    return min(max(1 << (n_series // 8).bit_length(), SMALLEST_BLOCK), LARGEST_BLOCK)


def create_field(name: str, dtype: str, chunks: dict[str, int], fill: Any = None) -> Field:
    fill = _FILLS.get(dtype.partition("[")[0], ABSENT) if fill is None else fill
    is_count = dtype.startswith("int") and bool(_COUNT.search(name))
    return Field(name, dtype, tuple(chunks), tuple(chunks.values()), fill, is_count)


def create_layer(
    name: str,
    prefix: str,
    block: int,
    types: dict[str, str],
    ragged_types: dict[str, dict[str, str]],
    tables: dict[str, Field],
) -> Layer:
    bounds = {f"{slot}_{end}": "int64" for slot in ragged_types for end in ("start", "count")}
    columns = {
        key: create_field(prefix + key, dtype, {"series": block})
        for key, dtype in {**types, **bounds, "reason": "string"}.items()
    }
    status = create_field(prefix + "status", "string", {"series": block}, PENDING)
    ragged = {
        key: create_field(prefix + key, dtype, {"part": 1, prefix + slot: SLOTS})
        for slot, arrays in ragged_types.items()
        for key, dtype in arrays.items()
    }
    slots = {key: slot for slot, arrays in ragged_types.items() for key in arrays}
    return Layer(name, {**tables, **columns, "status": status}, ragged, slots)
