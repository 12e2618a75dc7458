import io
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweepengine as se

pytestmark = pytest.mark.service


def test_outputs_go_to_a_bucket_but_never_into_the_store(lab, s3):
    def run(*words, **options):
        return lab.run("sweepengine", *words, **options, **s3.env)

    store = "s3://sweeps/run.zarr"
    values = {"a": np.r_[np.linspace(0, 1, 99), 50]}
    result = se.sweep(values, se.KMeansGrid(2), store=store, storage_options=s3.options)

    run("outliers", store, "-o", "s3://sweeps/out/odd.csv")
    assert pd.read_csv(io.BytesIO(s3.files.cat("sweeps/out/odd.csv"))).row.tolist() == [99]
    run("export", store, "-o", "s3://sweeps/out/all.nc")
    s3.files.get("sweeps/out/all.nc", str(lab.folder / "all.nc"))
    whole = xr.load_dataset(lab.folder / "all.nc")
    assert json.loads(whole.sweepengine_provenance) == result.provenance()

    run("export", store, "-o", "s3://sweeps/out/all.zarr")
    result.export(
        result.to_xarray()[["outlier"]], "s3://sweeps/out/all.zarr", storage_options=s3.options
    )
    back = xr.open_zarr("s3://sweeps/out/all.zarr", storage_options=s3.options)
    xr.testing.assert_equal(back.compute(), whole[["outlier"]])
    assert not [key for key in s3.files.find("sweeps/out/all.zarr") if "/score/" in key]

    s3.files.pipe("sweeps/data/in.csv", b"v\n" + b"1\n2\n4\n" * 10)
    for _ in range(2):  # the second run meets the first one's export
        run("run", "s3://sweeps/data", "--store", "nightly.zarr")
        run("cleaned", "nightly.zarr", "--wide", "-o", "s3://sweeps/data/clean.csv")
    assert se.open(lab.folder / "nightly.zarr").series == ["in"]
    kept = run("cleaned", "nightly.zarr", "-o", "s3://sweeps/data/in.csv", status=2)
    assert "an input" in kept.stderr

    refused = run("best", store, "-o", f"{store}/zarr.json", status=2)
    assert "inside the store" in refused.stderr
    absent = run("best", store, "-o", "s3:///best.csv", status=2)
    assert "Cannot write" in absent.stderr and "Traceback" not in absent.stderr
