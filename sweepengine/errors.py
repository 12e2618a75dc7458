"""Errors a user can act on. Each message names the cause and the remedy."""


class SweepError(Exception):
    """Base of every error that sweepengine raises on purpose."""


class InputError(SweepError, ValueError):
    """The data, a grid or an argument cannot be used as given."""


class StoreError(SweepError):
    """The store is missing, foreign, in use, damaged, or incompatible with the run."""


class ClusterError(SweepError):
    """The Dask cluster cannot run the sweep."""


class UnfinishedWarning(UserWarning):
    """A query's result omits series that are pending or have failed."""
