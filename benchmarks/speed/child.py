"""Work that is measured as a process of its own, so it imports only what a user's script would.

It runs as a script, and `sweep` also under an older installation's Python. That is why the imports
that only some tasks need are not `lazy` ones.
"""

import itertools
import json
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import sweepengine as se

# An object store's requests for each file operation: a rename is a copy and a deletion.
_REQUESTS_PER_EVENT = {"open": 1, "os.remove": 1, "os.rename": 2, "os.scandir": 1}
_requests: list[int] = []


def _named(source: str) -> Any:
    """The entries along the first axis of a NumPy file, by name; or any other path."""
    if not source.endswith(".npy"):
        return Path(source)
    return {f"s{series:06d}": values for series, values in enumerate(np.load(source))}


def sweep(source: str, store: str, **options: Any) -> dict[str, Any]:
    se.sweep(_named(source), store=store, progress=False, **options)
    return {"cpu": time.process_time()}


def sweep_warm(first: str, source: str, stores: list[str], **options: Any) -> dict[str, float]:
    """Time a sweep into each store, after a small one has imported and loaded everything."""
    se.sweep(_named(first), progress=False, **options)
    data, start = _named(source), time.perf_counter()
    for store in stores:
        se.sweep(data, store=store, progress=False, **options)
    return {"seconds": time.perf_counter() - start}


def sweep_mixtures(source: str, store: str, grid: dict[str, list[Any]]) -> dict[str, Any]:
    estimator = import_module("sklearn.mixture").GaussianMixture()
    result = se.sweep(
        _named(source), se.EstimatorGrid(estimator, grid), store=store, progress=False
    )
    return {"best": result.best(criterion="silhouette").silhouette.tolist()}


def loop_over_mixtures(source: str, grid: dict[str, list[Any]], job_count: int) -> dict[str, Any]:
    """Find the same best silhouettes as `sweep_mixtures`, with a joblib task per series."""
    joblib = import_module("joblib")

    def find_best_score(values: Any) -> float:
        mixture, metrics = map(import_module, ("sklearn.mixture", "sklearn.metrics"))
        points, scores = ((values - values.mean()) / values.std())[:, None], []
        for cell in itertools.product(*grid.values()):
            model = mixture.GaussianMixture(random_state=0, **dict(zip(grid, cell, strict=True)))
            if len(set(labels := model.fit_predict(points))) > 1:
                scores.append(float(metrics.silhouette_score(points, labels)))
        return max(scores)

    tasks = map(joblib.delayed(find_best_score), _named(source).values())
    return {"best": joblib.Parallel(job_count)(tasks)}


def sweep_on_new_worker(sources: list[str]) -> dict[str, Any]:
    distributed = import_module("distributed")
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        for source in sources:
            se.sweep(_named(source), client=client, progress=False)
    return {}


def sweep_on_cluster(
    first: str, source: str, store: str, scheduler: str, planned_length: int = 0
) -> dict[str, float]:
    """Be only the client of a sweep of input on disk, after a small one has done the imports."""
    se.sweep(Path(first), client=scheduler, progress=False)
    dispatcher = import_module("sweepengine.engine.execute.dispatch").Dispatcher
    dispatch, dispatch_times = dispatcher.run, []

    def time_dispatch(*arguments: Any) -> None:
        start_cpu = time.process_time()
        dispatch(*arguments)
        dispatch_times.append(time.process_time() - start_cpu)

    dispatcher.run = time_dispatch
    request = import_module("sweepengine.engine.request").Request
    cost = request.cost
    request.cost = lambda self, layer, length, width: cost(
        self, layer, planned_length or length, width
    )
    count_requests(store)
    start, start_cpu = time.perf_counter(), time.process_time()
    se.sweep(Path(source), store=store, client=scheduler, progress=False)
    return {
        "seconds": time.perf_counter() - start,
        "cpu": time.process_time() - start_cpu,
        "dispatch_cpu": sum(dispatch_times),
        "requests": get_request_count(),
    }


def count_requests(directory: str) -> None:
    """From now on, count this process's file operations under `directory`."""

    def record_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _REQUESTS_PER_EVENT and str(arguments[0]).startswith(directory):
            _requests.append(_REQUESTS_PER_EVENT[event])

    sys.addaudithook(record_event)


def get_request_count() -> int:
    return sum(_requests)


def query(store: str, repeats: int) -> dict[str, float]:
    """The median time of a query for one series, once the store is open, and that of `best`."""
    result = se.open(store)
    names = np.random.default_rng(0).choice(result.dataset["series"].values, (2, repeats))
    figures = {}
    for kind, sample in zip(("scores", "labels"), names, strict=True):
        marks = [time.perf_counter()]
        for name in sample:
            getattr(result, kind)(str(name), method="dbscan")
            marks.append(time.perf_counter())
        figures[kind] = float(np.median(np.diff(marks)))
    start = time.perf_counter()
    se.open(store).best()
    return {**figures, "best": time.perf_counter() - start}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
