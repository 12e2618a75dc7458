"""Write the archive of the latest store format, for `test_formats.py`."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import sweepengine as se
from sweepengine.store.schema import FORMAT
from tests.store.test_formats import DATA, SETTINGS

if __name__ == "__main__":
    with TemporaryDirectory() as store:
        se.sweep({"dated": DATA["dated"][:55]}, store=store, **SETTINGS)
        se.sweep(DATA, store=store, **SETTINGS)
        print(shutil.make_archive(str(Path(__file__).with_name(f"format-{FORMAT}")), "zip", store))
