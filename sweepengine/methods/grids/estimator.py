"""Any scikit-learn-style clusterer over any parameter grid: one fresh, seeded fit per cell."""

import difflib
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
lazy from sklearn.base import clone

from sweepengine.arrays import Array, Floats, Int32s
from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.grid import Axis, Cost, Grid, Layout
from sweepengine.methods.grids.description import BUILT_IN_KINDS, describe, validate_grid_name
from sweepengine.methods.grids.fitting import configure_estimator, fit_cells, fit_labels
from sweepengine.methods.grids.point_order import get_point_order
from sweepengine.methods.labelings import Cells
from sweepengine.methods.quiet import suppress_thread_warnings
lazy from sweepengine.processes.child import ChildDiedError
lazy from sweepengine.processes.pool import get_pool

# scikit-learn's modules of steps that mix features, and so want them on one scale.
_PROJECTIONS = ("decomposition", "manifold", "random_projection", "kernel_approximation")
_MAX_LISTED_FAILURES = 5


class EstimatorGrid(Grid):
    """Any scikit-learn-style clusterer, fitted once per cell of a parameter grid.

    Fits run in child processes, each on one thread. A cell whose fit raises, crashes, exhausts the
    worker's memory or times out is recorded as failed, and the others go on. A fit's warnings are
    silenced, and every ``random_state`` left at None is set to 0, so that runs repeat.

    Parameters
    ----------
    estimator : estimator or Pipeline
        Has ``get_params`` and ``set_params``, and either ``fit_predict``, or ``fit`` followed by
        ``labels_`` or ``predict``. Negative labels are noise. It is copied, never fitted itself.
    param_grid : mapping of str to list
        The values of each parameter (``step__parameter`` in a pipeline), the first slowest.
        A single value stands for a list of one.
    name : str, optional
        The method's name in the store: letters, digits and underscores. By default the class
        name in lower case, after ``estimator_`` where that is a built-in method's name.
    input_units : bool, optional
        Whether the estimator gets the values in the input's units, less any trend, instead of the
        prepared points. By default a pipeline does if it begins with a transformer, such as a
        scaler or ``log1p``, other than a projection such as PCA. Either way, cells are scored and
        compared on the prepared points.
    timeout : float, optional
        Seconds after which one cell's fit fails. It is not among the stored settings, so a run can
        be resumed with another value.

    Examples
    --------
    >>> from sklearn.mixture import GaussianMixture
    >>> grid = EstimatorGrid(
    ...     GaussianMixture(), {"n_components": [2, 3, 4], "covariance_type": ["full", "diag"]}
    ... )
    >>> grid.name
    'gaussianmixture'
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Mapping[str, Any],
        name: str | None = None,
        *,
        input_units: bool | None = None,
        timeout: float | None = None,
    ) -> None:
        if timeout is not None and not (isinstance(timeout, Real) and timeout > 0):
            raise InputError(f"timeout must be a number of seconds > 0 or None, got {timeout!r}.")
        self.timeout = timeout
        self.estimator = _copy_clusterer(estimator)
        self.param_grid = _list_values(param_grid)
        self.name = validate_grid_name(
            _choose_default_name(estimator) if name is None else name, "estimator"
        )
        _check_parameters(self.estimator, self.param_grid)
        self.asked_units = input_units
        if input_units is None:
            input_units = _starts_with_transformer(self.estimator, self.param_grid)
        self.input_units = bool(input_units)
        try:
            self._description = describe(self.estimator)
            self._parameters = [_Parameter.from_values(*item) for item in self.param_grid.items()]
        except (TypeError, RecursionError) as error:
            raise InputError(
                f"A parameter of {type(estimator).__name__} cannot be recorded ({error}); "
                "give numbers, text, arrays, functions or estimators."
            ) from None

    def __repr__(self) -> str:
        return f"EstimatorGrid({self.estimator!r}, {self.param_grid!r}, name={self.name!r})"

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(parameter.axis for parameter in self._parameters)

    @property
    def split_axis(self) -> int:
        # No cells share work, so the longest axis gives the finest cut.
        return int(np.argmax([axis.size for axis in self.axes]))

    def settings(self) -> dict[str, Any]:
        # Pairs, because the order of the axes matters and that of a JSON object does not.
        param_grid = describe(list(self.param_grid.items()))
        settings = {"kind": "estimator", "estimator": self._description, "param_grid": param_grid}
        return settings | ({"input_units": True} if self.input_units else {})

    def cost(self, n_points: int, n_features: int) -> Cost:
        # The fit's cost is unknown: this is a Gaussian mixture's, plus a distance matrix.
        n_cells = math.prod(axis.size for axis in self.axes)
        fit = 6e-3 + n_points * (3e-6 + 3e-7 * n_features)
        silhouette = 0.0 if n_features == 1 else 1e-10 * n_points**2
        memory = 8.0 * n_points * (20 * n_features + n_cells) + min(8.0 * n_points**2, 2.0**28)
        return Cost(n_cells * (fit + silhouette), memory)

    def lay_out(self, batch: Batch) -> Layout:
        axes = {
            parameter.axis.name: np.tile(parameter.coordinates, (len(batch), 1))
            for parameter in self._parameters
        }
        return Layout(axes, get_point_order(batch))

    def label(self, batch: Batch, layout: Layout) -> Cells:
        values = batch.unscaled if self.input_units and batch.unscaled is not None else batch.values
        return Cells.concatenate(
            [
                self._label_series(values[span], layout.order[span], self._list_cells(layout, s))
                for s, span in enumerate(batch.spans())
            ]
        )

    def get_parameters(self, coordinates: list[float]) -> dict[str, Any]:
        """Return the parameters of the cell with one coordinate on each axis."""
        return {
            parameter.axis.name: parameter.get_values(np.array([coordinate]))[0]
            for parameter, coordinate in zip(self._parameters, coordinates, strict=True)
        }

    def fit_cell(self, parameters: dict[str, Any], points: Floats) -> tuple[Any, Array]:
        """Fit a cell's estimator as the sweep does, and return it with the labels of `points`."""
        model = configure_estimator(self.estimator, parameters)
        with suppress_thread_warnings():
            return model, fit_labels(model, points)

    def _list_cells(self, layout: Layout, series_index: int) -> list[dict[str, Any]]:
        values = [
            parameter.get_values(layout.axes[parameter.axis.name][series_index])
            for parameter in self._parameters
        ]
        return [dict(zip(self.param_grid, cell, strict=True)) for cell in product(*values)]

    def _label_series(self, points: Floats, order: Int32s, cells: list[dict[str, Any]]) -> Cells:
        outcomes = list(self._fit_in_child_process(points, cells))
        labelled = Cells.from_labels(
            (None if isinstance(outcome, str) else outcome for outcome in outcomes), order
        )
        failures = [pair for pair in zip(cells, outcomes, strict=True) if isinstance(pair[1], str)]
        return replace(labelled, errors=((0, _describe_failures(failures)),) if failures else ())

    def _fit_in_child_process(
        self, points: Floats, cells: list[dict[str, Any]]
    ) -> Iterator[Array | str]:
        """Yield each cell's labels or error. If the process dies, a new one fits the rest."""
        pending, timeout = deque(cells), float(self.timeout or math.inf)
        while pending:
            arguments = self.estimator, list(pending), points
            try:
                for outcome in get_pool().stream(fit_cells, *arguments, timeout=timeout):
                    pending.popleft()
                    yield outcome
            except ChildDiedError as error:
                if pending:
                    pending.popleft()
                    yield str(error)


def _describe_failures(failures: list[tuple[dict[str, Any], Array | str]]) -> str:
    descriptions = [
        ", ".join(f"{name}={describe(value)}" for name, value in cell.items()) + f": {error}"
        for cell, error in failures[:_MAX_LISTED_FAILURES]
    ]
    if unlisted_count := len(failures) - len(descriptions):
        descriptions.append(f"and {unlisted_count:,} more cells")
    return "; ".join(descriptions)


@dataclass(frozen=True)
class _Parameter:
    """An axis, and the value that the estimator gets for each number on it."""

    axis: Axis
    coordinates: list[float]
    values: list[Any]

    @classmethod
    def from_values(cls, name: str, values: list[Any]) -> _Parameter:
        if _are_plain_numbers(values):
            integer = all(isinstance(value, int) for value in values)
            floor = 1 if integer and name.endswith(("n_components", "n_clusters")) else None
            axis = Axis(name, len(values), integer=integer, floor=floor)
            return cls(axis, list(map(float, values)), values)
        axis = Axis(name, len(values), integer=True, choices=tuple(map(describe, values)))
        return cls(axis, list(map(float, range(len(values)))), values)

    def get_values(self, coordinates: Floats) -> list[Any]:
        """Return the given values, or numbers between them where the grid has been refined."""
        raw_values = dict(zip(self.coordinates, self.values, strict=True))
        number_type = int if self.axis.integer else float
        return [raw_values.get(value, number_type(value)) for value in coordinates.tolist()]


def _are_plain_numbers(values: list[Any]) -> bool:
    """Whether floats tell the values apart. To scikit-learn, 1 is a count and 1.0 a share."""
    if not all(type(value) in (int, float) and float(value) == value for value in values):
        return False
    return len({(type(value), value) for value in values}) == len(set(values))


def _starts_with_transformer(estimator: Any, param_grid: dict[str, list[Any]]) -> bool:
    """Whether this is a pipeline that, in some cell, begins with a preparation of its own."""
    for name, step in getattr(estimator, "steps", [])[:-1]:
        options = [
            candidate
            for candidate in param_grid.get(name, [step])
            if candidate not in (None, "passthrough")
        ]
        if options:
            projections = tuple(f"sklearn.{module}" for module in _PROJECTIONS)
            return any(
                not type(candidate).__module__.startswith(projections) for candidate in options
            )
    return False


def _copy_clusterer(estimator: Any) -> Any:
    if isinstance(estimator, type):
        raise InputError(f"estimator is a class; give an instance, as in {estimator.__name__}().")
    fits = hasattr(estimator, "fit_predict") or hasattr(estimator, "fit")
    if not (fits and hasattr(estimator, "get_params") and hasattr(estimator, "set_params")):
        raise InputError(
            f"estimator is a {type(estimator).__name__}; give a scikit-learn-style clusterer, with "
            "get_params and set_params (from sklearn.base.BaseEstimator) and fit_predict or fit."
        )
    try:
        return clone(estimator)
    except (TypeError, RuntimeError, AttributeError) as error:
        raise InputError(
            f"{type(estimator).__name__} cannot be copied ({error}); "
            "its __init__ must keep each parameter unchanged, under the same name."
        ) from None


def _list_values(param_grid: Mapping[str, Any]) -> dict[str, list[Any]]:
    if not isinstance(param_grid, Mapping) or not param_grid:
        raise InputError(
            f"param_grid is {param_grid!r}; give a dict of one or more parameters and their "
            "values, such as {'n_components': [2, 3, 4]}."
        )
    return {name: _as_list(name, raw_values) for name, raw_values in param_grid.items()}


def _as_list(name: str, raw_values: Any) -> list[Any]:
    if isinstance(raw_values, np.ndarray) and not raw_values.ndim:
        raw_values = raw_values.item()
    if isinstance(raw_values, set | frozenset):
        raise InputError(f"{name} is a set, which has no order; give a list.")
    is_single = isinstance(raw_values, str | bytes | Mapping) or not isinstance(
        raw_values, Iterable
    )
    values = [raw_values] if is_single else list(raw_values)
    if not values:
        raise InputError(f"{name} is empty; give one or more values, or omit it.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _check_parameters(estimator: Any, param_grid: dict[str, list[Any]]) -> None:
    valid_names = set(estimator.get_params())
    # A grid may swap a step of a pipeline and set the parameters of the new step.
    for name, values in param_grid.items():
        for value in values:
            if hasattr(value, "get_params") and not isinstance(value, type):
                valid_names.update(f"{name}__{inner}" for inner in value.get_params())
    for name in param_grid:
        if name not in valid_names:
            nested = sorted(other for other in valid_names if other.endswith(f"__{name}"))
            close = nested or difflib.get_close_matches(str(name), valid_names, n=1)
            remedy = " or ".join(close) if close else f"one of {', '.join(sorted(valid_names))}"
            raise InputError(f"{type(estimator).__name__} has no parameter {name!r}; use {remedy}.")


def _choose_default_name(estimator: Any) -> str:
    name = type(estimator).__name__.lower().lstrip("_")
    return f"estimator_{name}" if name in BUILT_IN_KINDS else name
