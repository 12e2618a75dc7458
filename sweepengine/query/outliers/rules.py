"""The rules that say which points of a series are outliers."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from sweepengine.arrays import Bools, Floats, Int32s, Int64s
from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.centroids import compute_centroids, find_nearest_centroids
from sweepengine.methods.labelings import NOISE
from sweepengine.methods.outliers import verdict
from sweepengine.methods.scoring.names import SILHOUETTE
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.one_series import find_cell, validate_count
from sweepengine.query.outliers.lof import local_outlier_factors
from sweepengine.query.scope import require_methods
from sweepengine.query.stored import StoredSeries
from sweepengine.store.reader import Store
from sweepengine.store.schema import OK, POINTS
lazy from sweepengine.methods.outliers.score import outlier_scores

# Each rule's settings, with their defaults.
_SETTINGS: dict[str, dict[str, float]] = {
    "score": {"sensitivity": 1.0},
    "values": {"sensitivity": 1.0},
    "noise": {},
    "centroid": {"threshold": 3.0},
    "distant": {"n": 10},
    "lof": {"threshold": 1.5, "n": 20},
}
_OWN_METHODS = {"noise": ("dbscan", "hdbscan"), "centroid": ("kmeans",), "distant": ("kmeans",)}
_SMALL_CLUSTER = 100  # a cluster with at most one point in this many has no centroid of its own


class Verdict(NamedTuple):
    score: Floats  # per row
    flagged: Bools


@dataclass(frozen=True)
class Rule:
    name: str
    threshold: float
    n: int
    choice: SelectionSpec

    @classmethod
    def of(cls, store: Store, rule: str | None = None, **options: Any) -> Rule:
        """`options` are the rule's settings, and the choice of the cell it looks at."""
        name = "score" if rule is None else str(rule).lower()
        if name not in _SETTINGS:
            raise InputError(f"There is no rule {rule!r}; choose from {', '.join(_SETTINGS)}.")
        settings: dict[str, Any] = dict(_SETTINGS[name])
        for key in ("sensitivity", "threshold", "n"):
            if (given := options.pop(key, None)) is not None:
                if key not in settings:
                    owners = " or ".join(repr(one) for one in _SETTINGS if key in _SETTINGS[one])
                    raise InputError(f"The rule {name!r} takes no {key}; that is for {owners}.")
                settings[key] = given
        threshold = settings.get("threshold", verdict.threshold(settings.get("sensitivity", 1)))
        if not isinstance(threshold, Real) or not float(threshold) >= 0:
            raise InputError(f"threshold is {threshold!r}; give a number from 0.")
        if name in _OWN_METHODS:
            require_methods(store)
        if name in _OWN_METHODS and options.get("criterion") is None:
            options["criterion"] = SILHOUETTE  # these rules reproduce Pyleoclim
        choice, kinds = SelectionSpec.of(store, **options), _OWN_METHODS.get(name, ())
        if any(method.settings["kind"] in kinds for method in choice.methods):
            choice = choice.among(kinds, name)
        elif name == "noise":
            choice = choice.among((*kinds, "estimator"), "The rule 'noise'")
        return cls(name, float(threshold), validate_count(settings.get("n", 1)), choice)

    def suspects(self, store: Store, positions: Int64s) -> Bools:
        """Which series can have an outlier, told without reading their points."""
        if self.name == "score":
            top = store.column(POINTS, "top_score", positions).astype(np.float64)
            return top > self.threshold
        return np.asarray(store.column(POINTS, "status", positions) == OK)

    def judge(self, one: StoredSeries) -> Verdict:
        if self.name == "score" or one.status() != OK:
            return Verdict(one.score, one.score > self.threshold)
        if self.name == "values":
            score = one.per_row(_value_scores(one.prepared.points), np.nan)
            return Verdict(score, score > self.threshold)
        if self.name == "lof":
            score = one.per_row(local_outlier_factors(one.prepared.points, self.n), np.nan)
            return Verdict(score, score > self.threshold)
        flagged = np.zeros(len(one.score), np.bool_)
        if not (cell := find_cell(one, self.choice)):
            return Verdict(np.full(len(flagged), np.nan), flagged)
        if self.name == "noise":
            return Verdict(one.score, cell.labels() == NOISE)
        distances = _centroid_distances(cell.series.prepared.points, cell.labels()[one.rows])
        score = one.per_row(distances, np.nan)
        if self.name == "centroid":
            return Verdict(score, score > self.threshold)
        flagged[one.rows[np.argsort(-distances, kind="stable")[: self.n]]] = True
        return Verdict(score, flagged)


def _value_scores(points: Floats) -> Floats:
    return outlier_scores(Batch.of([points])).astype(np.float32).astype(np.float64)


def _centroid_distances(points: Floats, labels: Int32s) -> Floats:
    """To the point's own centroid; from noise and tiny clusters, to the nearest proper one."""
    if (labels == NOISE).all():
        return _lengths(points - points.mean(axis=0))
    means, sizes = compute_centroids(points, labels), np.bincount(labels[labels >= 0])
    tiny = (sizes <= max(1, len(points) // _SMALL_CLUSTER)) & (sizes < sizes.max())
    distances, apart = _lengths(points - means[labels]), tiny[labels] | (labels == NOISE)
    distances[apart] = find_nearest_centroids(points[apart], means[~tiny])[1]
    return distances


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.linalg.norm(vectors, axis=1))
