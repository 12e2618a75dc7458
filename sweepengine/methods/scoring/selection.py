"""Selection of the best cell of a grid, shared by the sweep and the queries."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Floats, Int64s
from sweepengine.errors import InputError
from sweepengine.methods.labelings import Labelings
from sweepengine.methods.scoring.names import CRITERIA as CRITERIA
from sweepengine.methods.scoring.names import SILHOUETTE as SILHOUETTE

NO_CELL = -1
TIE_TOLERANCE = 1e-12  # scores this close differ by rounding alone


@dataclass(frozen=True)
class Constraints:
    """What a cell must satisfy to be a candidate."""

    min_clusters: int = 1
    max_clusters: int | None = None
    max_noise: float = 0.5
    min_size: int | None = None  # the fewest points of any cluster

    def __post_init__(self) -> None:
        if not 0 <= self.max_noise <= 1:
            raise InputError(f"max_noise is {self.max_noise}; give a share from 0 to 1.")
        if not (
            self.min_size is None or (isinstance(self.min_size, Integral) and self.min_size > 0)
        ):
            raise InputError(f"min_size is {self.min_size!r}; give a number of points, from 1.")
        if self.max_clusters is not None and self.max_clusters < self.min_clusters:
            raise InputError(
                f"max_clusters ({self.max_clusters}) is below min_clusters "
                f"({self.min_clusters}); raise the one or lower the other."
            )


class BestCells(NamedTuple):
    cell: Int64s  # per series, or NO_CELL
    ties: Int64s  # how many cells share the best score, the winner included


def check_criterion(name: str, functions: Collection[str] = ()) -> str:
    """Return the canonical criterion name. `functions` names the stored user-defined criteria."""
    if name in functions:
        return name
    normalized = str(name).strip().lower().replace("-", "_")
    if normalized not in CRITERIA:
        choices = ", ".join([*CRITERIA, *functions])
        raise InputError(f"criterion {name!r} is unknown; choose from {choices}.")
    return normalized


def get_criterion_sign(criterion: str) -> int:
    """Return +1 if higher is better, as for all user-defined criteria; otherwise −1."""
    return CRITERIA.get(criterion, 1)


def get_series_indices(labelings: Labelings) -> Int64s:
    """Return the series index of each labeling."""
    return np.repeat(np.arange(len(labelings.first) - 1), np.diff(labelings.first))


def compute_objectives(
    criterion: str,
    scores: Floats,
    n_clusters: Array,
    n_noise: Array,
    n_points: Array,
    constraints: Constraints,
) -> Floats:
    """Return series × cells: `scores` signed so that higher is better, −inf for non-candidates.

    `min_size` requires the labels, so the caller must apply it.
    """
    max_noise_count = np.floor(constraints.max_noise * n_points + 1e-9).astype(n_noise.dtype)
    is_candidate = (n_noise <= max_noise_count[:, None]) & (n_clusters >= constraints.min_clusters)
    if constraints.max_clusters is not None:
        is_candidate &= n_clusters <= constraints.max_clusters
    is_candidate &= ~np.isnan(scores)
    return np.where(is_candidate, scores if get_criterion_sign(criterion) > 0 else -scores, -np.inf)


def compute_tie_threshold(best_objective: Floats) -> Floats:
    """Return the minimum objective that ties with each value of `best_objective`."""
    return np.asarray(best_objective - TIE_TOLERANCE * np.clip(np.abs(best_objective), 1, 1e300))


def select_best_cells(objectives: Floats, n_cells: Int64s | None = None) -> BestCells:
    """Select the first best cell of each row. An entry may represent `n_cells` equal cells."""
    best_objective = objectives.max(axis=1)
    has_winner = best_objective > -np.inf
    is_tied = objectives >= compute_tie_threshold(best_objective)[:, None]
    ties = (is_tied if n_cells is None else is_tied * n_cells).sum(axis=1)
    return BestCells(np.where(has_winner, is_tied.argmax(axis=1), NO_CELL), ties * has_winner)
