"""Clusters and outliers for thousands of series, from whole parameter grids."""

from sweepengine.errors import ClusterError, InputError, StoreError, SweepError, UnfinishedWarning
from sweepengine.version import __version__
lazy from sweepengine import plot
lazy from sweepengine.api import (
    compare_results,
    dry_run,
    open,
    remove_series,
    sweep,
    unlock,
    verify,
)
lazy from sweepengine.compilation import compile_kernels
lazy from sweepengine.methods.grids.dbscan import DBSCANGrid
lazy from sweepengine.methods.grids.estimator import EstimatorGrid
lazy from sweepengine.methods.grids.hdbscan import HDBSCANGrid
lazy from sweepengine.methods.grids.kmeans import KMeansGrid
lazy from sweepengine.query.result import Result
lazy from sweepengine.search import ClusterSearch

__all__ = [
    "ClusterError",
    "ClusterSearch",
    "DBSCANGrid",
    "EstimatorGrid",
    "HDBSCANGrid",
    "InputError",
    "KMeansGrid",
    "Result",
    "StoreError",
    "SweepError",
    "UnfinishedWarning",
    "__version__",
    "compare_results",
    "compile_kernels",
    "dry_run",
    "open",
    "plot",
    "remove_series",
    "sweep",
    "unlock",
    "verify",
]
