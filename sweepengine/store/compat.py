"""Everything for which the store reaches into zarr-python's private parts.

`tests/store/test_compat.py` fails when the library changes.
"""

from collections.abc import Coroutine
from typing import Any

lazy from zarr.core.sync import sync


def wait_for[Answer](request: Coroutine[Any, Any, Answer]) -> Answer:
    """Run a request to a Zarr store object, whose methods are all asynchronous.

    A store may be tied to the event loop that zarr uses for it, and zarr has no public way to that.
    """
    return sync(request)
