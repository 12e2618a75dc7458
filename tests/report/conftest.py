import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import sweepengine as se


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


@pytest.fixture(scope="session")
def level():
    """Two regimes, spikes at rows 30 and 150, and a gap."""
    values = np.random.default_rng(0).normal(size=200) + np.repeat([0, 20], 100)
    values[[30, 150]] = -25, 60
    values[60:70] = np.nan
    return values


@pytest.fixture(scope="session")
def marked_up_name():
    return "</script><b>a</b> & $x^$ <!--"


@pytest.fixture(scope="session")
def store(tmp_path_factory, level, marked_up_name):
    rng = np.random.default_rng(1)
    days = pd.date_range("2024-01-01", periods=200, name="day")
    data = {
        "level": pd.DataFrame({"depth (m)": level}, days),
        marked_up_name: pd.DataFrame({"cost in $ or $^": np.append(rng.normal(size=99), 99)}),
        "calm": np.linspace(0, 1, 50),
        "flat": np.ones(20),
    }
    path = tmp_path_factory.mktemp("report") / "run.zarr"
    grids = [
        se.DBSCANGrid(eps=[0.001, 0.2, 0.3, 9], min_samples=[3, 5, 8]),
        se.KMeansGrid(k=[2, 3, 4]),
    ]
    se.sweep(data, grids, store=path, progress=False)
    return str(path)


@pytest.fixture(scope="session")
def result(store):
    return se.open(store)
