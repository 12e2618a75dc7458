"""The sources that this process has read lately.

Input is read twice, to plan and to sweep, so that it never has to fit in memory. Input that fits
this cache is read once.
"""

import threading
from collections import OrderedDict

from sweepengine.readers import Reading, Source
from sweepengine.series import Series

_BUDGET = 2**27
_SERIES_OVERHEAD = 400  # bytes of Python objects


class _Cache:
    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[str, int], tuple[Reading, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def read(self, run: str, number: int, source: Source) -> Reading:
        if cached := self._kept.get(key := (run, number)):
            return cached[0]
        reading = source.read()
        size = sum(map(_estimate_bytes, reading.series))
        with self._lock:
            while self._kept and self._bytes + size > _BUDGET:
                self._bytes -= self._kept.popitem(last=False)[1][1]
            if key not in self._kept:
                self._kept[key] = reading, size
                self._bytes += size
        return reading

    def evict(self, run: str) -> None:
        with self._lock:
            for key in [key for key in self._kept if key[0] == run]:
                self._bytes -= self._kept.pop(key)[1]


readings = _Cache()


def evict_readings(run: str) -> None:
    readings.evict(run)


def _estimate_bytes(series: Series) -> int:
    time = 0 if series.time is None else series.time.nbytes
    return _SERIES_OVERHEAD + series.values.nbytes + time
