"""A cell's preparation and clusterer as an unfitted pipeline of scikit-learn's own classes."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.cluster import DBSCAN, HDBSCAN, KMeans
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    QuantileTransformer,
    StandardScaler,
)
from sklearn.utils.discovery import all_estimators

from sweepengine.arrays import Floats
from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.centroids import compute_centroids
from sweepengine.methods.clustering import Clustering
from sweepengine.methods.grids.description import describe
from sweepengine.methods.prepare.preparation import Preparation
from sweepengine.methods.prepare.transform import LOG, MINMAX, RANK, transform_batch
from sweepengine.methods.quiet import suppress_thread_warnings

type Parameters = dict[str, Any]

_POINT_COUNT_PARAMETERS = ("min_samples", "min_cluster_size")


def build_pipeline(
    clustering: Clustering,
    parameters: Parameters,
    preparation: Preparation,
    detrended: Floats,
    sample_count: int,
) -> Pipeline:
    """Build the pipeline that gives `clustering` when it is fitted to `detrended`.

    `parameters` are the cell's, by axis name. Those that count points are scaled by the ratio of
    `sample_count` to the number of rows of `detrended`.
    """
    steps = _build_transform_steps(preparation.transform, detrended, sample_count)
    if preparation.standardize and not clustering.settings.get("input_units"):
        steps.append(StandardScaler())
    if (kind := clustering.settings["kind"]) not in _CLUSTERER_BUILDERS:
        raise InputError(
            f"A grid of kind {kind!r} has no scikit-learn equivalent; name a `method`."
        )
    clusterer = _CLUSTERER_BUILDERS[kind](clustering, parameters)
    steps += [step for _, step in clusterer.steps] if hasattr(clusterer, "steps") else [clusterer]
    pipeline = make_pipeline(*steps)
    if kind == "estimator":
        _check_fit(pipeline, detrended)
    overrides = {}
    for path, value in pipeline.get_params().items():
        name = path.rpartition("__")[2]
        if name in _POINT_COUNT_PARAMETERS and isinstance(value, int):
            overrides[path] = max(round(value * sample_count / len(detrended)), min(value, 2))
        elif name == "random_state" and value is None:
            overrides[path] = 0  # as in the sweep
    return pipeline.set_params(**overrides)


def _build_transform_steps(kind: str | None, detrended: Floats, sample_count: int) -> list[Any]:
    if kind == LOG:
        return [FunctionTransformer(np.log)]
    if kind == MINMAX:
        return [MinMaxScaler()]
    if kind != RANK:
        return []
    steps = [QuantileTransformer(n_quantiles=sample_count, subsample=None)]
    # QuantileTransformer maps tied minima to 0 and tied maxima to 1, not to their average rank.
    ranks = transform_batch(Batch.of([detrended]), RANK)
    low, high = ranks.min(axis=0), ranks.max(axis=0)
    if low.any() or (high < 1).any():
        bounds = {"a_min": low.tolist(), "a_max": high.tolist()}
        steps.append(FunctionTransformer(np.clip, kw_args=bounds))
    return steps


def _build_dbscan(clustering: Clustering, parameters: Parameters) -> DBSCAN:
    return DBSCAN(**parameters, metric=clustering.settings["metric"])


def _build_hdbscan(clustering: Clustering, parameters: Parameters) -> HDBSCAN:
    return HDBSCAN(**parameters, copy=True)


def _build_kmeans(clustering: Clustering, parameters: Parameters) -> KMeans:
    """Start from the cell's centroids: random restarts may miss its optimum, and renumber it."""
    initial_centers = compute_centroids(clustering.points, clustering.labels)[
        np.unique(clustering.labels)
    ]
    return KMeans(len(initial_centers), init=initial_centers, n_init=1)


def _rebuild_estimator(clustering: Clustering, parameters: Parameters) -> Any:
    """Rebuild an `EstimatorGrid`'s cell from the description that the store has of it."""
    classes = dict(all_estimators())

    def rebuild_value(value: Any, name: str = "", default: Any = None) -> Any:
        if name.endswith("func") and isinstance(value, str):
            return getattr(np, value, value)
        if isinstance(value, list):
            items = [rebuild_value(item) for item in value]
            return tuple(items) if isinstance(default, tuple) else items
        if not (isinstance(value, dict) and value.keys() >= {"class", "parameters"}):
            return value
        if value["class"] not in classes:
            raise _create_rebuild_error(f"{value['class']} is not a class of scikit-learn")
        signature = inspect.signature(classes[value["class"]]).parameters
        arguments = {
            name: rebuild_value(argument, name, signature[name].default)
            for name, argument in value["parameters"].items()
            if name in signature and argument != describe(signature[name].default)
        }
        if "steps" in arguments:
            arguments["steps"] = list(map(tuple, arguments["steps"]))
        return classes[value["class"]](**arguments)

    estimator = rebuild_value(clustering.settings["estimator"])
    defaults = estimator.get_params()
    return estimator.set_params(
        **{
            name: rebuild_value(value, name, defaults.get(name))
            for name, value in parameters.items()
        }
    )


def _check_fit(pipeline: Pipeline, detrended: Floats) -> None:
    """Refuse a pipeline with a function, long array or object that was stored only as a hash."""
    try:
        with suppress_thread_warnings():
            clone(pipeline).fit(detrended.copy())
    except (TypeError, ValueError) as error:
        raise _create_rebuild_error(str(error)) from None


def _create_rebuild_error(cause: str) -> InputError:
    return InputError(
        f"The store cannot rebuild this estimator ({cause}). Call `set_params` on your own with "
        "the parameters that `best()` lists, or use `ClusterSearch.best_estimator_`."
    )


# By kind of grid.
_CLUSTERER_BUILDERS: dict[str, Callable[[Clustering, Parameters], Any]] = {
    "dbscan": _build_dbscan,
    "hdbscan": _build_hdbscan,
    "kmeans": _build_kmeans,
    "estimator": _rebuild_estimator,
}
