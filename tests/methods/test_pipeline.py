"""`build_estimator` and `eps_input`: a winner outside sweepengine."""

import pickle

import numpy as np
import pytest
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.utils.validation import check_is_fitted

import sweepengine as se

TABLE = make_blobs(150, centers=[[20, 500], [40, 500], [30, 900]], random_state=0)[0] * [1, 3]
# With ties, also at both ends.
LEVELS = (
    (np.random.default_rng(0).normal(size=150) + np.arange(150) % 3 * 9 + 5).round().clip(5, 23)
)
DATA = {"table": TABLE, "levels": LEVELS[:, None]}
TRANSFORMS = [None, "log", "rank", "minmax"]


def sweep(data, grids, **settings):
    return se.sweep(data, grids, progress=False, windows=(), **settings)


@pytest.fixture(scope="module")
def result():
    grids = [
        se.DBSCANGrid([0.031, 0.11, 0.31, 1.51], [3, 10], metric="manhattan"),
        se.KMeansGrid([2, 3, 7]),
        se.HDBSCANGrid([5, 20], [4]),
    ]
    return sweep(DATA, grids, transform=TRANSFORMS, standardize=[True, False])


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("name", DATA)
def test_the_pipeline_reproduces_the_cell(result, name, transform, standardize):
    variant = {"transform": transform, "standardize": standardize}
    for choice in ({"eps": 0.11, "min_samples": 3}, {"k": 7}, {"method": "kmeans"}):
        pipeline = result.build_estimator(name, **choice, **variant)
        assert b"sweepengine" not in pickle.dumps(pipeline)
        with pytest.raises(NotFittedError):
            check_is_fitted(pipeline)
        expected = result.labels(name, **choice, **variant)
        assert np.array_equal(pipeline.fit_predict(DATA[name]), expected)
    if len(pipeline) > 1:
        points = pipeline[:-1].transform(DATA[name])
        np.testing.assert_allclose(points, result.prepared(name, **variant), atol=1e-9)


def test_sample_count_scales_the_parameters_that_count_points(result):
    def build_clusterer(sample_count, **choice):
        return result.build_estimator("table", sample_count=sample_count, **choice)[-1]

    assert build_clusterer(450, eps=0.31, min_samples=10).min_samples == 30
    assert build_clusterer(3, eps=0.31, min_samples=10).min_samples == 2
    hdbscan = build_clusterer(300, min_cluster_size=20, min_samples=4)
    assert (hdbscan.min_cluster_size, hdbscan.min_samples) == (40, 8)
    with pytest.raises(se.InputError, match="`sample_count` must be an integer >= 1, got 0"):
        build_clusterer(0)


def test_eps_input_gives_the_same_labels_on_the_input(result):
    for transform in (None, "minmax"):
        for standardize in (True, False):
            variant = {"transform": transform, "standardize": standardize}
            best = result.best("dbscan", **variant).set_index("series")
            assert np.isnan(best.loc["table", "eps_input"])
            eps, min_samples = best.loc["levels", ["eps_input", "min_samples"]]
            labels = DBSCAN(eps, min_samples=int(min_samples)).fit_predict(DATA["levels"])
            assert np.array_equal(labels, result.labels("levels", "dbscan", **variant))
    best = result.best("dbscan", series="levels", transform=None, standardize=True)
    assert best["eps_input"][0] == pytest.approx(best["eps"][0] * LEVELS.std())
    assert result.best("dbscan", transform="log")["eps_input"].isna().all()


def test_a_detrended_winner_warns_that_it_takes_residuals():
    values = LEVELS + np.arange(len(LEVELS))
    result = sweep(values, se.KMeansGrid([3]), detrend="linear")
    with pytest.warns(UserWarning, match="values less their trend"):
        pipeline = result.build_estimator()
    residuals = values - result.points()["trend"].to_numpy()
    assert np.array_equal(pipeline.fit_predict(residuals[:, None]), result.labels())


@pytest.mark.parametrize(
    ("estimator", "param_grid"),
    [
        (GaussianMixture(), {"n_components": [2, 3], "covariance_type": ["diag", "full"]}),
        (
            make_pipeline(FunctionTransformer(np.log1p), MinMaxScaler((0, 2)), KMeans()),
            {"kmeans__n_clusters": [2, 3]},
        ),
    ],
)
def test_a_scikit_learn_estimator_is_rebuilt_from_the_store(estimator, param_grid):
    result = sweep(TABLE, se.EstimatorGrid(estimator, param_grid))
    assert np.array_equal(result.build_estimator().fit_predict(TABLE), result.labels())


class CustomClusterer(AgglomerativeClustering):
    pass


@pytest.mark.parametrize(
    "estimator",
    [
        CustomClusterer(),
        AgglomerativeClustering(metric=lambda points: points @ points.T * 0, linkage="single"),
    ],
)
def test_an_estimator_with_code_of_its_own_is_refused(estimator):
    result = sweep(TABLE, se.EstimatorGrid(estimator, {"n_clusters": [3]}))
    with pytest.raises(se.InputError, match="cannot rebuild this estimator"):
        result.build_estimator()
