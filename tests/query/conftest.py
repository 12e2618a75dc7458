import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import sweepengine as se


@pytest.fixture(scope="package")
def data():
    random = np.random.default_rng(5)
    spiky = random.normal(10, 2, 300)
    spiky[[20, 21, 150, 3]] = 30, 31, -14, np.nan
    hours = pd.date_range("2024-01-01", periods=300, freq="h", tz="Europe/Paris")
    blobs = make_blobs(120, centers=[[0, 0], [8, 80], [-8, 80]], random_state=1)[0]
    blobs[7], blobs[9, 0] = (60, -300), np.nan
    return {
        "spiky": pd.Series(spiky, hours),
        "regimes": np.r_[random.normal(-10, 1, 90), random.normal(10, 1, 70)].round(1),
        "calm*": np.linspace(0, 1, 50),
        "calm2": np.linspace(0, 1, 60) ** 2,
        "blobs": pd.DataFrame(blobs, columns=["x", "score"]),
        "flat": np.ones(9),
    }


@pytest.fixture(scope="package")
def result(data):
    grids = [
        se.DBSCANGrid(eps=[0.02, 0.1, 0.3, 0.9], min_samples=[2, 4, 12]),
        se.KMeansGrid(k=[2, 3, 4, 6]),
    ]
    return se.sweep(data, grids, progress=False)


@pytest.fixture(scope="package")
def standardised(data):
    """For a series' name: its complete rows, and those scaled to mean 0 and deviation 1."""

    def prepare(name):
        values = np.asarray(data[name]).reshape(len(data[name]), -1)
        complete = ~np.isnan(values).any(axis=1)
        return complete, (values[complete] - values[complete].mean(0)) / values[complete].std(0)

    return prepare
