"""The compact encoding of the page's data. `web/packs.js` decodes it.

A pack holds some records, deflated and then written in base64. The browser unpacks only the packs
of the series that it shows. A pack has a line of JSON that describes its streams, a line of JSON
for each record, and then the streams' bytes.

A stream holds the lists of numbers of one kind, such as all the curves. In a record,
``{"$": [stream, n]}`` stands for the n-th of them. Each number is a multiple of a power of ten,
optionally delta encoded. It is zigzag encoded, plus 1, so that 0 can mean a number that is missing
or listed in the stream's `exceptions`. The codes are byte shuffled (all lowest bytes first),
which compresses well.
"""

import base64
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from sweepengine.arrays import Array

_MAX_COUNT = 2.0**50  # differences of such counts are still exact in JavaScript
_EXPONENT_RANGE = -300, 300
_POWERS_OF_TEN = 10 ** np.arange(1, 16)
_COMPRESSION_LEVEL = 3  # of zlib; higher ones take twice the time to save a twentieth


@dataclass(eq=False, slots=True)
class NumberList:
    """A list in a record. It is rounded to the power of ten at or below `step`."""

    stream: str
    values: Array
    step: float = 1.0
    is_delta: bool = True  # delta encoding, which suits values that change slowly


def pack_records(records: Iterable[Any]) -> str:
    """Encode JSON values, which may hold numpy arrays and `NumberList`s, as one line of text."""
    streams: dict[str, dict[NumberList, int]] = defaultdict(dict)

    def serialize(item: NumberList | Array) -> Any:
        if not isinstance(item, NumberList):
            return item.tolist()
        stream = streams[item.stream]  # a list that records share is stored once
        return {"$": (item.stream, stream.setdefault(item, len(stream)))}

    options = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_APPEND_NEWLINE
    lines = b"".join([orjson.dumps(record, serialize, options) for record in records])
    header, planes = {}, list[bytes]()
    for name, lists in streams.items():
        description, codes = _encode_stream(list(lists))
        width = (int(codes.max(initial=0)).bit_length() + 7) // 8
        header[name] = description | {"start": sum(map(len, planes)), "width": width}
        planes += [plane.tobytes() for plane in codes.view(np.uint8).reshape(-1, 8).T[:width]]
    pack_header = {"n_records": lines.count(b"\n"), "streams": header}
    return compress_sections(orjson.dumps(pack_header, serialize, options) + lines, *planes)


def compress_sections(*sections: bytes) -> str:
    """Concatenate `sections`, deflate them with a Huffman table each, and encode in base64."""
    deflate = zlib.compressobj(_COMPRESSION_LEVEL, wbits=-zlib.MAX_WBITS)
    pieces = [deflate.compress(section) + deflate.flush(zlib.Z_BLOCK) for section in sections]
    return base64.b64encode(b"".join([*pieces, deflate.flush()])).decode()


def _encode_stream(lists: list[NumberList]) -> tuple[dict[str, Any], Array]:
    """Return a stream's description and its codes, vectorized over all its `lists`."""
    sizes = [len(number_list.values) for number_list in lists]
    values, bounds = (
        np.concatenate([number_list.values for number_list in lists]),
        np.cumsum([0, *sizes]),
    )
    exponents = (
        np.floor(np.log10([number_list.step for number_list in lists]))
        .clip(*_EXPONENT_RANGE)
        .astype(np.int64)
    )
    with np.errstate(over="ignore"):
        scaled = values * (10.0**-exponents).repeat(sizes)
    is_encodable = np.abs(scaled) < _MAX_COUNT
    counts, unencodable = (
        np.rint(scaled[is_encodable]).astype(np.int64),
        np.flatnonzero(~is_encodable),
    )
    starts = bounds - unencodable.searchsorted(bounds)  # of each list among the counts
    nonempty = np.flatnonzero(lengths := np.diff(starts))
    if values.dtype.kind == "f" and len(nonempty):  # the input may have had fewer decimals
        divisors = np.gcd.reduceat(counts, starts[nonempty])
        zeros = np.count_nonzero(divisors[:, None] % _POWERS_OF_TEN == 0, axis=1)
        exponents[nonempty] += zeros
        counts = counts // (10**zeros).repeat(lengths[nonempty]) if zeros.any() else counts
    if lists[0].is_delta:
        firsts = counts[starts[nonempty]]
        counts[1:] = np.diff(counts)
        counts[starts[nonempty]] = firsts
    codes = np.zeros(len(values), "<i8")
    codes[is_encodable] = ((counts << 1) ^ (counts >> 63)) + 1
    overflowing = unencodable[np.isfinite(values[unencodable])]
    exceptions = dict(
        zip(map(str, overflowing.tolist()), values[overflowing].tolist(), strict=True)
    )
    description = {"bounds": bounds, "exponents": exponents, "exceptions": exceptions}
    return description | {"is_delta": lists[0].is_delta}, codes
