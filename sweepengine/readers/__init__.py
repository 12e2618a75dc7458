"""Files, frames and arrays to series.

`find_sources` lists what there is to read; each `Source` then reads its own series, anywhere.
"""

from sweepengine.readers.find import find_sources
from sweepengine.readers.joined import get_file_pattern, undo_joins
from sweepengine.readers.missing import CUSTOMARY
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.source import LoadedSource, Reading, Source

__all__ = [
    "CUSTOMARY",
    "LoadedSource",
    "ReadOptions",
    "Reading",
    "Source",
    "find_sources",
    "get_file_pattern",
    "undo_joins",
]
