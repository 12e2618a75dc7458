"""The cells of a DBSCAN grid for one series of several features."""

from dataclasses import dataclass

import numpy as np

from sweepengine.arrays import Array, Floats, Int32s, Int64s
from sweepengine.kernels.dbscan.counts_nd import (
    Neighbours,
    find_neighbours,
    merge_neighbours,
    split_radii,
)
from sweepengine.kernels.dbscan.labels_nd import label_levels
from sweepengine.kernels.geometry.tree import build_scaled_leaves
from sweepengine.methods.labelings import Cells, Runs, join_runs


@dataclass(frozen=True)
class NeighborCounts:
    """The neighbor counts at every radius, over a subset of the point pairs."""

    rounds: list[Neighbours]

    def __add__(self, other: NeighborCounts) -> NeighborCounts:
        return NeighborCounts(list(map(merge_neighbours, self.rounds, other.rounds, strict=True)))


def count_slice(
    points: Floats, eps: Floats, order: Int32s, metric: str, shift: int | None, *slice_spec: int
) -> NeighborCounts:
    """Count neighbors over one slice of the pairs, specified by index and slice count."""
    ruler, leaves = build_scaled_leaves(points, metric, order)
    rounds = split_radii(np.unique(ruler.reduced(eps)))
    return NeighborCounts([find_neighbours(leaves, radii, shift, *slice_spec) for radii in rounds])


def label_grid(
    points: Floats,
    eps: Floats,
    min_samples: Int64s,
    order: Int32s,
    metric: str,
    shift: int | None,
    precomputed: NeighborCounts | None,
) -> Cells:
    """Label every cell. `shift` sets the size of the table of `Neighbours`."""
    ruler, leaves = build_scaled_leaves(points, metric, order)
    radii, rows = _find_unique(ruler.reduced(eps))
    negated, columns = _find_unique(-min_samples)
    rounds = (find_neighbours(leaves, round_radii, shift) for round_radii in split_radii(radii))
    run_tables: list[Runs] = []
    requested_radii = set(radii.tolist())
    for neighbours in precomputed.rounds if precomputed else rounds:
        levels = np.array(
            [
                level
                for level, radius in enumerate(neighbours.radii.tolist())
                if radius in requested_radii
            ],
            int,
        )
        run_tables.append(label_levels(leaves, neighbours, levels, -negated))
    cells = Cells.from_runs(*join_runs(run_tables))
    index = cells.index.reshape(len(radii), -1).take(rows, axis=0).take(columns, axis=1)
    return Cells(cells.labelings, index.reshape(1, -1))


def _find_unique(values: Array) -> tuple[Array, Int64s]:
    """`np.unique` with the inverse, in a fifth of its time for an axis' few values."""
    distinct = np.array(sorted(set(values.tolist())))
    return distinct, distinct.searchsorted(values)
