"""The protocol of a method. The engine, the store and the queries know methods only by this."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sweepengine.arrays import Floats, Int32s
from sweepengine.errors import InputError
from sweepengine.methods.batch import Batch
from sweepengine.methods.labelings import Cells


@dataclass(frozen=True)
class Axis:
    """One parameter of a grid. Its size is the same for every series; its values need not be."""

    name: str
    size: int
    integer: bool = False
    choices: tuple[Any, ...] | None = None  # JSON values, where the axis holds indices into these
    floor: float | None = None  # the minimum valid value: a best cell there is not on an edge


@dataclass(frozen=True)
class Layout:
    """The axis values and point order that a method computes for a batch before labeling."""

    axes: dict[str, Floats]  # series × axis size, in the order of `Grid.axes`; NaN is not swept
    order: Int32s  # each series' point indices, ordered so that its labelings have few runs
    precomputed: Any = None  # the sum of the slices of `Grid.precompute`, if that was run


class Cost(NamedTuple):
    """An estimate for one series' entire grid on one core, including silhouettes."""

    seconds: float
    memory: float  # peak bytes


class SplitLimits(NamedTuple):
    """How one large series' labelling may be divided among tasks."""

    max_slices: int
    precomputes: bool = False  # whether `Grid.precompute` should run first


class Grid(ABC):
    """A method and the values of its parameters. Cells go in grid order: first axis slowest."""

    name: str

    @property
    @abstractmethod
    def axes(self) -> tuple[Axis, ...]: ...

    @property
    def split_axis(self) -> int:
        """The axis along which cells share the least work; large series are split on it."""
        return 0

    def division(self, n_points: int, n_features: int) -> SplitLimits:
        return SplitLimits(self.axes[self.split_axis].size)

    def precompute(self, batch: Batch, layout: Layout, slice_index: int, n_slices: int) -> Any:
        """Compute one slice of the work that all slices of a series' grid would otherwise repeat.

        The results are added with `+`, and reach `label` as `layout.precomputed`. They change no
        label.
        """
        return None

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Everything that affects the result, as JSON values that are equal from run to run."""

    @abstractmethod
    def cost(self, n_points: int, n_features: int) -> Cost: ...

    @abstractmethod
    def lay_out(self, batch: Batch) -> Layout: ...

    @abstractmethod
    def label(self, batch: Batch, layout: Layout) -> Cells:
        """Label the cells of `layout.axes`, which may hold only some values of the split axis.

        A cell's labels depend on its series and parameters alone, never on the other series of
        the batch or on which other cells are asked for.
        """


def validate_axis_values(
    name: str, raw_values: ArrayLike | None, *, min_integer: int | None = None
) -> tuple[float, ...] | None:
    """Validate the values of an axis: positive numbers, or integers >= `min_integer`."""
    if raw_values is None:
        return None
    expected = "numbers above 0" if min_integer is None else f"whole numbers from {min_integer}"
    try:
        values = np.atleast_1d(np.asarray(raw_values, dtype=np.float64))
    except TypeError, ValueError:
        raise InputError(f"{name} is {raw_values!r}; give one or more {expected}.") from None
    if values.ndim != 1 or not values.size:
        raise InputError(f"{name} is empty or nested; give a flat list of {expected}, or omit it.")
    valid = np.isfinite(values) & (values > 0)
    if min_integer is not None:
        valid &= (values >= min_integer) & (values == np.floor(values)) & (values < 2**31)
    if not valid.all():
        raise InputError(f"{name} holds {values[~valid][0]:g}; give only {expected}.")
    return tuple(values.tolist() if min_integer is None else map(int, values))
