"""Grids across runs on one store: names, former defaults, and what a pipeline is given."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sweepengine as se
from tests.samples import noisy_series

AMOUNTS = np.random.default_rng(0).lognormal(np.arange(90)[:, None] % 3 * [3, 1])


def sweep(data, grids, **settings):
    return se.sweep(data, grids, windows=(), progress=False, **settings)


def test_a_store_with_the_former_default_k_grows_with_the_same_call(tmp_path):
    sweep(noisy_series(2), se.KMeansGrid(range(2, 11)), store=tmp_path)
    grown = sweep(noisy_series(3), se.KMeansGrid(), store=tmp_path)
    assert (grown.summary.n_swept, len(grown.scores())) == (1, 27)


def test_two_grids_of_a_kind_share_a_store_and_follow_a_series_that_grows(tmp_path):
    coarse = se.DBSCANGrid([0.2, 0.8], 3)
    sweep({"x": AMOUNTS[:60]}, coarse, store=tmp_path)
    other_grids = [
        se.DBSCANGrid(0.3, 3, metric="manhattan", name="blocks"),
        se.KMeansGrid(name="wide"),
    ]
    sweep({"x": AMOUNTS[:60]}, other_grids, store=tmp_path)
    grown = sweep({"x": AMOUNTS}, coarse, store=tmp_path)
    assert grown.methods == ["dbscan", "blocks", "wide"]
    assert grown.scores().equals(sweep({"x": AMOUNTS}, [coarse, *other_grids]).scores())


@pytest.mark.parametrize("name", ["kmeans", "../up", ""])
def test_a_name_of_another_kind_or_unfit_for_a_folder_is_refused(name):
    with pytest.raises(se.InputError, match="name"):
        se.DBSCANGrid(name=name)


@pytest.mark.parametrize(("first", "gets_input"), [(FunctionTransformer(np.log1p), 1), (PCA(1), 0)])
def test_a_pipeline_with_its_own_preparation_gets_the_values_as_given(first, gets_input):
    pipeline = make_pipeline(first, KMeans(3, random_state=0))
    result = sweep({"x": AMOUNTS}, se.EstimatorGrid(pipeline, {"kmeans__n_clusters": 3}))
    expected = pipeline.fit_predict(AMOUNTS if gets_input else result.prepared())
    assert result.labels().tolist() == expected.tolist()
    assert result.best().silhouette[0] == pytest.approx(
        silhouette_score(result.prepared(), expected)
    )


def test_a_store_whose_pipeline_got_prepared_points_goes_on_so(tmp_path):
    grid = make_pipeline(FunctionTransformer(np.abs), KMeans()), {"kmeans__n_clusters": 2}
    data = {"a": AMOUNTS, "b": AMOUNTS.copy()}
    sweep({"a": AMOUNTS}, se.EstimatorGrid(*grid, input_units=False), store=tmp_path)
    grown = sweep(data, se.EstimatorGrid(*grid), store=tmp_path)
    assert grown.summary.n_swept == 1
    assert grown.labels("a").tolist() == grown.labels("b").tolist()
