"""A format 2 store written on Python 3.11 with scikit-learn 1.9 goes on. Never regenerate it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import HDBSCAN
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

import sweepengine as se

VALUES = np.arange(40) * 37 % 23 / 10 + np.arange(40) % 2 * 20


def cluster_count(points, labels):
    return labels.max() + 1


def sweep_series(names, store, min_samples=3, criterion=cluster_count):
    pipeline = make_pipeline(
        FunctionTransformer(lambda values: np.log1p(values)),
        StandardScaler(),
        HDBSCAN(min_samples=min_samples),
    )
    grid = se.EstimatorGrid(pipeline, {"standardscaler": [StandardScaler(), MinMaxScaler()]})
    data = {name: VALUES + index for index, name in enumerate(names)}
    return se.sweep(data, grid, store=store, criteria=[criterion], progress=False)


@pytest.fixture
def store(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-2-python-3.11.zip"), tmp_path)
    return tmp_path


def test_the_same_call_adds_a_series_after_an_upgrade(store):
    stored_labels = se.open(store).labels("a", standardscaler=MinMaxScaler())
    result = sweep_series(["a", "b"], store)
    assert result.summary.n_swept == 1
    assert result.labels("a", standardscaler=MinMaxScaler()).tolist() == stored_labels.tolist()
    assert result.best(criterion="cluster_count").n_clusters.tolist() == [2, 2]


def test_a_changed_parameter_is_still_refused(store):
    with pytest.raises(se.StoreError, match="pipeline estimator"):
        sweep_series(["a"], store, min_samples=4)


def test_a_criterion_edited_after_the_first_run_is_refused(store):
    sweep_series(["a"], store)

    def cluster_count(points, labels):
        return labels.max()

    with pytest.raises(se.StoreError, match="cluster_count has changed"):
        sweep_series(["a"], store, criterion=cluster_count)
