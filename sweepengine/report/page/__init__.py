"""The report's data: gathered from a result, packed, and written into the page of `web/`."""
