"""Fewer garbage collections while a sweep creates many long-lived objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Python's default spends a sixth of the imports' time and a third of the planner's on collections.
COLLECTION_THRESHOLD = 100_000


@contextmanager
def reduce_collections() -> Iterator[None]:
    """Raise the collector's threshold, unless the caller or a concurrent run has done so."""
    threshold = gc.get_threshold()[0]
    if not 0 < threshold < COLLECTION_THRESHOLD:
        yield
        return
    try:
        gc.set_threshold(COLLECTION_THRESHOLD)
        yield
    finally:
        gc.set_threshold(threshold)
