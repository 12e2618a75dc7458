import pickle

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.base import clone
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs, make_moons
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale
from sklearn.utils.estimator_checks import check_estimator

import sweepengine as se

POINTS, TRUTH = make_blobs(400, centers=[[20, 20], [32, 20], [20, 32]], random_state=0)
TRAIN, NEW = POINTS[:300] * [1, 100], POINTS[300:] * [1, 100]


class Lettered(KMeans):
    def fit_predict(self, points):
        return self.fit(points).predict(points)

    def predict(self, points):
        return np.array(list("zyxw"))[super().predict(points)]


LOGGED = make_pipeline(FunctionTransformer(np.log1p), GaussianMixture())
GRIDS = {
    "default": None,
    "dbscan": se.DBSCANGrid(),
    "kmeans": se.KMeansGrid(),
    "hdbscan": se.HDBSCANGrid(),
    "mixture": se.EstimatorGrid(
        GaussianMixture(), {"n_components": [2, 3], "init_params": ["kmeans"]}
    ),
    "pipeline": se.EstimatorGrid(LOGGED, {"gaussianmixture__n_components": [2, 3]}),
    "text labels": se.EstimatorGrid(Lettered(), {"n_clusters": [2, 3]}),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_scikit_learns_checks():
    check_estimator(se.ClusterSearch())


@pytest.mark.parametrize("name", GRIDS)
def test_a_pickled_search_labels_new_rows_like_their_neighbours(name):
    search = pickle.loads(pickle.dumps(se.ClusterSearch(GRIDS[name]).fit(TRAIN)))
    assert search.labels_.tolist() == search.result_.labels().tolist()
    assert adjusted_rand_score(TRUTH, np.r_[search.labels_, search.predict(NEW)]) > 0.95
    assert (search.predict(TRAIN) == search.labels_).mean() > 0.99
    assert search.predict([[1e6, 2000], [np.nan, 0], [1e300, 1e300]]).tolist() == [-1, -2, -1]
    assert search.predict([[np.nan, 0]]).tolist() == [-2]


def test_the_best_parameters_and_score_reproduce_in_scikit_learn():
    search = se.ClusterSearch(se.DBSCANGrid(), "silhouette").fit(TRAIN)
    labels = DBSCAN(**search.best_params_).fit_predict(scale(TRAIN))
    assert labels.tolist() == search.labels_.tolist()
    assert search.best_score_ == pytest.approx(silhouette_score(scale(TRAIN), labels))


def test_it_ends_a_pipeline():
    points, truth = make_moons(500, noise=0.05, random_state=0)
    model = make_pipeline(PCA(2), se.ClusterSearch()).fit(points[:400])
    assert adjusted_rand_score(truth[400:], model.predict(points[400:])) > 0.9


def test_a_function_chooses_and_columns_keep_their_names_and_roles():
    def four(points, labels):
        return -abs(labels.max() - 3)

    table = pd.DataFrame({"year": np.arange(300), "id": TRAIN[:, 0], "lat": TRAIN[:, 1]})
    table.iloc[5, 1] = np.nan
    search = se.ClusterSearch(se.KMeansGrid(), four).fit(table)
    assert (search.best_params_, search.best_score_, search.labels_[5]) == ({"k": 4}, 0, -2)
    assert list(search.result_.centroids()) == ["label", "year", "id", "lat", "size"]


def test_an_estimator_that_cannot_predict_says_so():
    grid = se.EstimatorGrid(AgglomerativeClustering(), {"n_clusters": [3]}, name="ward")
    assert not hasattr(se.ClusterSearch(grid), "predict")
    search = se.ClusterSearch([grid, se.KMeansGrid(k=[9])]).fit(TRAIN)
    with pytest.raises(se.InputError, match="ward, cannot label new rows"):
        search.predict(NEW)


def test_a_client_is_shared_by_clones_and_left_out_of_a_pickle():
    with Client(
        processes=False, n_workers=1, dashboard_address=None, set_as_default=False
    ) as client:
        search = clone(se.ClusterSearch(se.KMeansGrid(k=[3]), client=client)).fit(TRAIN)
        assert search.client is client
    copy = pickle.loads(pickle.dumps(search))
    assert copy.client is None and copy.predict(TRAIN).tolist() == search.labels_.tolist()


def test_preparations_are_searched_and_applied_to_new_rows():
    truth = np.arange(150) % 3
    values = 10 ** (2.0 * truth + np.random.default_rng(0).normal(0, 0.2, 150))[:, None]
    search = clone(se.ClusterSearch(refine=True).set_params(transform=[None, "log"])).fit(values)
    assert search.best_params_["transform"] == "log"
    assert search.best_method_ in ("dbscan", "kmeans")
    assert np.array_equal(search.predict(values), search.labels_)
    assert len(set(search.labels_)) == 3
    assert list(search.predict([[-1.0], [np.nan]])) == [-1, -2]
    with pytest.raises(se.InputError, match="new rows have no time"):
        se.ClusterSearch(detrend="linear").fit(values).predict(values)
