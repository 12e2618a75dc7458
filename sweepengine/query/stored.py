"""One series of a store: its rows, its prepared points, its scores and its labelings."""

import copy
from functools import cached_property

import numpy as np

from sweepengine.arrays import Array, Floats, Int32s, Int64s
from sweepengine.errors import InputError, StoreError
from sweepengine.methods.labelings import MISSING
from sweepengine.methods.prepare.peers import PEERS
from sweepengine.methods.prepare.preparation import Prepared, Unusable, prepare
from sweepengine.series import About, Series
from sweepengine.store.methods import has_own_trend
from sweepengine.store.reader import Store, parse_about
from sweepengine.store.schema import OK, PENDING, POINTS, Method


class StoredSeries:
    """Reads each part of a series when it is first needed, and once."""

    def __init__(self, store: Store, position: int) -> None:
        self.store, self.position = store, position
        self.name: str = store.plan("series")[position]
        # Outlier rules see no transform, which a series may not admit.
        self.preparation, self._trend_layer = store.manifest.preparation.drop_transform(), POINTS

    def for_method(self, method: Method) -> StoredSeries:
        """Return a view whose `preparation`, `trend` and `prepared` are those of `method`."""
        if method.preparation == self.preparation:
            return self
        view = copy.copy(self)
        for name in ("trend", "prepared"):
            vars(view).pop(name, None)
        is_own = has_own_trend(method, self.store.manifest.preparation)
        view.preparation, view._trend_layer = method.preparation, method.name if is_own else POINTS
        return view

    def status(self, layer: str = POINTS) -> str:
        return str(self.store.entry(layer, "status", self.position))

    def require(self, layer: str = POINTS) -> None:
        """Refuse a series that has no results in this layer, and say why."""
        for needed in (POINTS, layer):
            if (status := self.status(needed)) != OK:
                reason = str(self.store.entry(needed, "reason", self.position))
                if status == PENDING:
                    reason = "wait for the run, or start it again"
                methods = self.store.manifest.methods
                subject = "results" if needed == POINTS else f"{methods[needed].label} results"
                raise InputError(f"Series {self.name!r} has no {subject} ({status}: {reason}).")

    @property
    def has_rows(self) -> bool:
        return int(self.store.entry(POINTS, "row_count", self.position)) >= 0

    @property
    def is_peers(self) -> bool:
        """Whether each row is a whole series, which has a name but no one time or value."""
        return self.name == PEERS and bool(self.about.row_names)

    @cached_property
    def about(self) -> About:
        return parse_about(str(self.store.entry(POINTS, "about", self.position)) or "{}")

    @cached_property
    def values(self) -> Floats:
        return self.store.table("value", self.position)

    @cached_property
    def trend(self) -> Floats | None:
        if not self.preparation.detrend:
            return None
        trend = self.store.ragged(self._trend_layer, "trend", self.position)
        return trend.reshape(-1, self.store.plan("n_features")[self.position])

    @cached_property
    def time(self) -> Array:
        """One per row; the row's number where the series has no time."""
        time = self.store.time(self.position)
        return np.arange(self.store.plan("length")[self.position]) if time is None else time

    @cached_property
    def score(self) -> Floats:
        return self.store.ragged(POINTS, "score", self.position).astype(np.float64)

    @cached_property
    def rows(self) -> Int64s:
        """The row of each point."""
        return np.flatnonzero(~np.isnan(self.values).any(axis=1) & ~np.isnan(self.score))

    @cached_property
    def prepared(self) -> Prepared:
        self.require()
        ready = prepare(Series(self.name, self.values), self.preparation, self.trend)
        if isinstance(ready, Unusable):
            raise StoreError(f"The stored points of {self.name!r} are unusable: {ready.reason}.")
        return ready

    def per_row(self, per_point: Array, fill: object) -> Array:
        """From a value per point to one per row, with `fill` in the rows that are missing."""
        per_row = np.full((len(self.score), *per_point.shape[1:]), fill, per_point.dtype)
        per_row[self.rows] = per_point
        return per_row

    def labels(self, method: Method, cell: int) -> Int32s:
        """One cell's label for each row."""
        store, position = self.store, self.position
        first = int(store.entry(method.name, "first_run", position).flat[cell])
        if first < 0 and store.entry(method.name, "n_clusters", position).flat[cell] < 0:
            reason = store.entry(method.name, "reason", position)
            raise InputError(f"That cell failed for {self.name!r} ({reason}); choose another.")
        if first < 0:
            raise create_missing_labels_error(method, "that cell's labels are not stored")
        order = store.ragged(method.name, "order", position)
        length = store.ragged(method.name, "run_length", position, first, first + len(order))
        n_runs = int(np.cumsum(length).searchsorted(len(order))) + 1
        label = store.ragged(method.name, "run_label", position, first, first + n_runs)
        labels = np.full(store.plan("length")[position], MISSING, np.int32)
        labels[order] = np.repeat(label, length[:n_runs])
        return labels


def create_missing_labels_error(method: Method, consequence: str) -> InputError:
    return InputError(
        f"The sweep kept only the best labels of {method.grid_name}, so {consequence}. Sweep again "
        "with keep_labels='all'."
    )
