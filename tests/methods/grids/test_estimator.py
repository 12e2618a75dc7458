import json
import pickle
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.grid import Layout
from sweepengine.methods.grids.estimator import EstimatorGrid
from sweepengine.methods.labelings import FAILED_CELL
from sweepengine.methods.quiet import suppress_thread_warnings
from tests.samples import expanded

POINTS = np.random.default_rng(0).normal(size=(60, 2))


class Given(BaseEstimator):
    """A clusterer with `fit` and `labels_` only, whose labels are its parameter."""

    def __init__(self, labels=None):
        self.labels = labels

    def fit(self, points, y=None):
        self.labels_ = self.labels
        return self


class Threshold(BaseEstimator):
    """A clusterer with `fit` and `predict` only."""

    def __init__(self, at=0.0):
        self.at = at

    def fit(self, points):
        return self

    def predict(self, points):
        return points[:, 0] > self.at


def labels_of(grid, points=POINTS):
    batch = Batch.of([points])
    layout = grid.lay_out(batch)
    cells = grid.label(batch, layout)
    return [expanded(cells.labelings, j, layout.order).tolist() for j in cells.index[0]]


@pytest.mark.parametrize("n_features", [1, 2])
def test_cells_equal_seeded_fits_in_grid_order(n_features):
    points = POINTS[:, :n_features]
    values = {"covariance_type": ["full", "diag"], "n_components": np.arange(2, 5)}
    expected = [
        GaussianMixture(k, covariance_type=kind, random_state=0).fit_predict(points).tolist()
        for kind, k in product(*values.values())
    ]
    grid = pickle.loads(pickle.dumps(EstimatorGrid(GaussianMixture(), values)))
    assert labels_of(grid, points) == expected


def test_a_given_seed_is_kept():
    model = KMeans(8, n_init=1, random_state=5)
    assert labels_of(EstimatorGrid(model, {"tol": 1e-4})) == [model.fit_predict(POINTS).tolist()]


def test_pipeline_steps_are_swapped_set_and_seeded():
    pipeline = Pipeline([("scale", StandardScaler()), ("cluster", DBSCAN())])
    values = {"scale": [MinMaxScaler()], "cluster": [KMeans(n_init=1)], "cluster__n_clusters": 7}
    model = make_pipeline(MinMaxScaler(), KMeans(7, n_init=1, random_state=0))
    assert labels_of(EstimatorGrid(pipeline, values)) == [model.fit_predict(POINTS).tolist()]
    assert not hasattr(values["cluster"][0], "labels_")


def test_a_fit_in_place_leaves_the_points_alone():
    batch = Batch.of([POINTS])
    grid = EstimatorGrid(make_pipeline(MinMaxScaler(copy=False), DBSCAN()), {"dbscan__eps": 0.1})
    grid.label(batch, grid.lay_out(batch))
    np.testing.assert_array_equal(batch.values, POINTS)


def test_predict_serves_where_there_are_no_labels():
    expected = [(POINTS[:, 0] > at).astype(int).tolist() for at in (-0.5, 1)]
    assert labels_of(EstimatorGrid(Threshold(), {"at": [-0.5, 1]})) == expected


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ([3, -1, 0, -3], [3, -1, 0, -1]),
        ([70, -1, 2**40, 70], [0, -1, 1, 0]),
        (["b", "a", "b", "c"], [1, 0, 1, 2]),
        ([1.0, 0.0, -1.0, 1.0], [1, 0, -1, 1]),
    ],
)
def test_labels_of_any_kind_become_cluster_numbers(given, stored):
    grid = EstimatorGrid(make_pipeline(StandardScaler(), Given()), {"given__labels": [given]})
    assert labels_of(grid, POINTS[:4]) == [stored]


def test_unusable_labels_fail_their_cell():
    grid = EstimatorGrid(Given(), {"labels": [[0, 1], [0.5, 1, 1], [0, 1, 1]]})
    batch = Batch.of([POINTS[:3]])
    assert grid.label(batch, grid.lay_out(batch)).index.tolist() == [[FAILED_CELL, FAILED_CELL, 0]]


def test_a_fit_that_raises_fails_its_cell_only():
    grid = EstimatorGrid(GaussianMixture(), {"n_components": [2, 9, 3]})
    batch = Batch.of([POINTS, POINTS[:5]])
    cells = grid.label(batch, grid.lay_out(batch))
    assert cells.index.tolist() == [[0, 1, 2], [0, FAILED_CELL, 1]]
    [(series, why)] = cells.errors
    assert series == 1
    assert why.startswith("n_components=9: ValueError")


def test_a_stretch_of_the_split_axis_gives_the_same_cells():
    grid = EstimatorGrid(AgglomerativeClustering(4), {"linkage": ["ward", "single", "average"]})
    batch = Batch.of([POINTS])
    whole = grid.lay_out(batch)
    cells = grid.label(batch, Layout({"linkage": whole.axes["linkage"][:, 2:]}, whole.order))
    assert expanded(cells.labelings, 0, whole.order).tolist() == labels_of(grid)[2]


def test_fits_in_threads_are_silent_while_other_threads_still_warn():
    grid = EstimatorGrid(GaussianMixture(max_iter=1), {"n_components": [2, 3, 4]})
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(2) as pool:
        warnings.simplefilter("always")
        filters = list(warnings.filters)
        list(pool.map(labels_of, [grid] * 4))
        assert warnings.filters == filters
        with suppress_thread_warnings():
            pool.submit(warnings.warn, "from another thread").result()
        warnings.warn("afterwards", stacklevel=1)
    assert [str(warning.message) for warning in caught] == ["from another thread", "afterwards"]


@pytest.mark.parametrize(
    ("values", "integer", "choices"),
    [
        (range(2, 5), True, None),
        ([0.5, 1, np.inf], False, None),
        ([1, 1.0], True, (1, 1.0)),
        ([True, False], True, (True, False)),
        ([None, 2, "auto", (1, 2)], True, (None, 2, "auto", [1, 2])),
        ("full", True, ("full",)),
    ],
)
def test_an_axis_holds_numbers_or_else_choices(values, integer, choices):
    grid = EstimatorGrid(Threshold(), {"at": values})
    assert (grid.axes[0].integer, grid.axes[0].choices) == (integer, choices)
    json.dumps(grid.settings(), allow_nan=False)


def test_default_names_avoid_the_built_in_methods():
    assert EstimatorGrid(GaussianMixture(), {"n_components": 2}).name == "gaussianmixture"
    assert EstimatorGrid(KMeans(), {"n_clusters": 2}).name == "estimator_kmeans"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((KMeans, {"n_clusters": 2}), "give an instance"),
        (("kmeans", {"n_clusters": 2}), "scikit-learn-style"),
        ((KMeans(), {}), "one or more parameters"),
        ((KMeans(), [{"n_clusters": 2}]), "give a dict"),
        ((KMeans(), {"n_clusters": []}), "is empty"),
        ((KMeans(), {"n_clusters": {2, 3}}), "no order"),
        ((KMeans(), {"n_cluster": 2}), "use n_clusters"),
        ((make_pipeline(KMeans()), {"tol": 1}), "use kmeans__tol"),
        ((KMeans(), {"init": [threading.Lock()]}), "cannot be recorded"),
        ((KMeans(), {"n_clusters": 2}, "../up"), "letters, digits"),
        ((KMeans(), {"n_clusters": 2}, "KMeans"), "built-in"),
    ],
)
def test_bad_grids_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        EstimatorGrid(*arguments)


def test_settings_differ_whenever_a_parameter_does():
    def scaled_by(factor):
        return lambda x: x * factor

    values = [
        *(1, 1.0, "1", None, np.log1p, np.sqrt, np.median, np.mean),
        *(lambda x: x + 1, lambda x: x + 2, scaled_by(2), scaled_by(3)),
        *(partial(np.round, decimals=1), partial(np.round, decimals=2)),
        *(np.arange(5000), np.where(np.arange(5000) == 2500, 0, np.arange(5000))),
        *(np.random.RandomState(0), np.random.RandomState(1)),
        *(KMeans(2), KMeans(3)),
    ]
    pipelines = [make_pipeline(FunctionTransformer(value), DBSCAN()) for value in values]
    settings = {json.dumps(EstimatorGrid(p, {"dbscan__eps": 1}).settings()) for p in pipelines}
    assert len(settings) == len(values)


def test_descriptions_are_equal_in_another_process():
    script = (
        "import numpy as np; from sweepengine.methods.grids.description import describe;"
        "print(describe([lambda x: x in {'a', 'b', 'c'}, object(), np.random.RandomState(1)]))"
    )
    first, second = (subprocess.check_output([sys.executable, "-c", script]) for _ in range(2))
    assert first == second
