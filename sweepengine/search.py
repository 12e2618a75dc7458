"""A sweep of one table as a scikit-learn clusterer."""

import inspect
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data
lazy from distributed import Client

from sweepengine.api import sweep
from sweepengine.arrays import Array, Floats, Int32s
from sweepengine.errors import InputError
from sweepengine.methods.grid import Grid
from sweepengine.methods.grids.estimator import EstimatorGrid
from sweepengine.methods.labelings import MISSING, NOISE
from sweepengine.methods.prepare.preparation import MIN_POINTS, PREPARATION_SETTINGS
from sweepengine.methods.scoring.functions import Function
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.clusters import label_unprepared_rows
from sweepengine.query.cells.one_series import Cell, select_cell
from sweepengine.query.result import Result
from sweepengine.query.stored import StoredSeries
from sweepengine.store.files import open_backend
from sweepengine.store.reader import Store

_SERIES = "X"


def _can_predict(search: ClusterSearch) -> bool:
    """False only if every cell is of an estimator that has no `predict`."""
    grids = _list_grids(search.grids)
    return not grids or any(
        not isinstance(grid, EstimatorGrid) or hasattr(grid.estimator, "predict") for grid in grids
    )


def _list_grids(grids: Grid | Sequence[Grid] | None) -> Sequence[Grid]:
    return grids if isinstance(grids, Sequence) else [] if grids is None else [grids]


def _map_predictions_to_labels(predicted: Array, labels: Array) -> dict[Any, int]:
    """Map the estimator's labels to the sweep's, which renumbers strings and large integers."""
    distinct_values = np.unique(predicted)
    if distinct_values.dtype.kind in "iuf" and distinct_values[-1] < len(labels):
        return {number: number for number in range(len(labels))}
    return {
        value: int(pd.Series(labels[predicted == value]).mode()[0])
        for value in distinct_values.tolist()
    }


class ClusterSearch(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Sweep grids of clusterings over a table, and keep the best one to label new rows.

    Parameters
    ----------
    grids
        One grid or several. The default is ``[DBSCANGrid(), KMeansGrid()]``.
    criterion
        "auto", the name of another criterion, or a function ``f(points, labels) -> float``.
    standardize
        Scale each feature to mean 0 and standard deviation 1. A list of values, here or for
        `detrend` or `transform`, makes the setting an axis of every grid.
    client
        A ``distributed.Client`` or a scheduler's address, for `fit` alone. Clones share a client,
        and a pickle leaves it out.
    detrend, transform, refine
        As for `sweep`. The row number is the time, and a detrended winner cannot predict.

    Attributes
    ----------
    labels_
        Each row's cluster: −1 for noise, and −2 for a row with a missing value.
    best_method_, best_params_, best_score_
        The winning grid's name, the winning cell's parameters and swept preparation settings, and
        its score by the criterion.
    best_estimator_
        The fitted winner if that is of an `EstimatorGrid`; otherwise None.
    result_
        The whole sweep, of one series named "X", for every query and figure.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        grids: Grid | Sequence[Grid] | None = None,
        criterion: str | Function = "auto",
        standardize: bool | Sequence[bool] = True,
        client: Client | str | None = None,
        *,
        detrend: str | Sequence[str | None] | None = None,
        transform: str | Sequence[str | None] | None = None,
        refine: bool = False,
    ) -> None:
        self.grids = grids
        self.criterion = criterion
        self.standardize = standardize
        self.client = client
        self.detrend = detrend
        self.transform = transform
        self.refine = refine

    @property
    def transform(self) -> Any:
        """Write-only: scikit-learn treats an estimator with this attribute as a transformer."""
        raise AttributeError("ClusterSearch is no transformer; use get_params()['transform'].")

    @transform.setter
    def transform(self, value: Any) -> None:
        self._transform = value

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, of which none has nested parameters."""
        names = inspect.signature(type(self)).parameters
        return {
            name: getattr(self, "_transform" if name == "transform" else name) for name in names
        }

    def fit(self, X: Any, y: Any = None) -> Self:
        """Sweep the rows × features of `X`. `y` is ignored."""
        values = self._validate_rows(X, reset=True, ensure_min_samples=MIN_POINTS)
        default_names = [f"x{index}" for index in range(values.shape[1])]
        names = list(getattr(self, "feature_names_in_", default_names))
        result = sweep(
            {_SERIES: pd.DataFrame(values, columns=names)},
            self.grids,
            standardize=self.standardize,
            detrend=self.detrend,
            transform=self._transform,
            refine=self.refine,
            client=self.client,
            criteria=[self.criterion],
            windows=(),
            progress=False,
            features=names,
        )
        series = StoredSeries(result.snapshot(), 0)
        choice = SelectionSpec.of(series.store, criterion=self.criterion)
        cell = select_cell(series, choice)
        self._prepared, self._preparation = cell.series.prepared, cell.method.preparation
        self._clustering = cell.clustering()
        self.result_, self.labels_, self.best_method_ = result, cell.labels(), cell.method.grid_name
        self.best_score_ = float(result.best(criterion=self.criterion)[choice.criterion].iloc[0])
        self.best_params_, self.best_estimator_ = self._refit_best_cell(cell)
        self.best_params_ |= {
            name: value
            for name, value in cell.method.variant.items()
            if name in PREPARATION_SETTINGS
        }
        return self

    @available_if(_can_predict)  # type: ignore[untyped-decorator]
    def predict(self, X: Any) -> Int32s:
        """Each row's cluster: −1 for noise or far beyond every cluster, −2 with a missing value."""
        check_is_fitted(self)
        if self.best_estimator_ is not None and not hasattr(self.best_estimator_, "predict"):
            raise InputError(
                f"The winner, {self.best_method_}, cannot label new rows. Use labels_, or leave "
                "its grid out."
            )
        if self._preparation.detrend:
            raise InputError(
                f"The winner has detrend={self._preparation.detrend!r}, and new rows have no time. "
                "Use `labels_`, or `result_.predict` with `time`."
            )
        values = self._validate_rows(X, reset=False)
        points = self._prepared.prepare_new_values(values)
        labels, rows = label_unprepared_rows(values, points)
        points = points[rows]
        if self.best_estimator_ is None:
            labels[rows] = self._clustering.predict(points)
            return labels
        is_near = ~self._clustering.is_far(points)
        if is_near.any():
            inputs = self._prepared.transform_values(values[rows]) if self._input_units else points
            predicted = self.best_estimator_.predict(inputs[is_near])
            labels[np.flatnonzero(rows)[is_near]] = [
                self._label_by_prediction.get(value, NOISE)
                for value in np.asarray(predicted).tolist()
            ]
        return labels

    def _validate_rows(self, X: Any, **settings: Any) -> Floats:
        values: Floats = validate_data(
            self, X, dtype=np.float64, ensure_all_finite="allow-nan", **settings
        )
        return values

    def _refit_best_cell(self, cell: Cell) -> tuple[dict[str, Any], Any]:
        """Return the cell's parameters, and its refitted estimator if it has one."""
        grid = {grid.name: grid for grid in _list_grids(self.grids)}.get(cell.method.grid_name)
        if not isinstance(grid, EstimatorGrid):
            return cell.get_named_parameters(), None
        parameters = grid.get_parameters(cell.parameters())
        prepared, self._input_units = cell.series.prepared, grid.input_units
        points = (
            prepared.transform_values(prepared.detrended) if grid.input_units else prepared.points
        )
        model, labels = grid.fit_cell(parameters, points)
        self.labels_ = cell.series.per_row(labels.astype(np.int32), MISSING)
        if hasattr(model, "predict"):
            self._label_by_prediction = _map_predictions_to_labels(
                np.asarray(model.predict(points.copy())), labels
            )
        return parameters, model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_clone__(self) -> Self:
        parameters = self.get_params(deep=False)
        client = parameters.pop("client")  # a connection cannot be copied
        return type(self)(**clone(parameters, safe=False), client=client)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if not isinstance(self.client, str):
            state["client"] = None
        if "result_" in state:  # a store in memory refuses to be copied, but its bytes can be
            files = self.result_.snapshot().files
            state["result_"] = {key: files.read(key) for key in files.keys("")}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "result_" in state:
            files = open_backend(None)
            for key, data in state["result_"].items():
                files.write(key, data)
            state = state | {"result_": Result(Store.open(files))}
        super().__setstate__(state)
