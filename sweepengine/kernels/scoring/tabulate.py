"""From a grid's distinct labelings to what the store keeps of them."""

import numpy as np

from sweepengine.arrays import Array, Int32s, Int64s
from sweepengine.kernels.jit import kernel, unsigned

_SMALL_CLUSTER_DIVISOR = (
    100  # a cluster with at most one point in this many is set apart, like noise
)


@kernel
def count_groups(
    first: Int64s,
    offset: Int64s,
    length: Int32s,
    label: Int32s,
    first_cell_run: Int64s,
    cell_labeling: Int32s,
    cell_stop: Int32s,
    bounds: Int64s,
    order: Int32s,
    ranked: Int64s,
    weight: Int64s,
    first_cell: Int32s,
    n_clusters: Int32s,
    n_noise: Int32s,
    agreement: Array,
    size: Int64s,
    change: Int64s,
) -> None:
    """Count each labeling's cells, clusters and noise, and how often each point is set apart.

    Cells come as runs that share a labeling.
    Each row of `ranked` gets a series' labelings in the order of their first cells, which does not
    depend on how a grid was cut into slices. `weight` comes zeroed and gets their numbers of cells.
    `agreement` gets, per point, the percentage of cells that make it noise or part of a small
    cluster, among those that divide the series and leave at most half of it noise. `size` and
    `change` (the longest series + 1) are zeroed scratch.
    """
    for series in range(len(bounds) - 1):
        n = bounds[series + 1] - bounds[series]
        max_small_size, vote_count = max(1, n // _SMALL_CLUSTER_DIVISOR), 0
        rank = start = 0
        for cells in range(first_cell_run[series], first_cell_run[series + 1]):
            labeling = cell_labeling[cells]
            if labeling >= 0:
                if not weight[labeling]:
                    ranked[series, rank], first_cell[labeling] = labeling, start
                    rank += 1
                weight[labeling] += cell_stop[cells] - start
            start = cell_stop[cells]
        for labeling in range(first[series], first[series + 1]):
            runs = range(unsigned(offset[labeling]), unsigned(offset[labeling + 1]))
            n_groups = clusters = position = 0
            for run in runs:
                size[unsigned(label[run] + 1)] += length[run]
                n_groups = max(n_groups, label[run] + 2)
            for group in range(1, n_groups):
                clusters += size[group] > 0
            n_clusters[labeling], n_noise[labeling] = clusters, size[0]
            if 2 * size[0] <= n and 2 <= clusters + (size[0] > 0) < n:
                vote_count, size[0] = (
                    vote_count + weight[labeling],
                    0,
                )  # so the noise counts as small
                previous_vote = 0
                for run in runs:
                    vote = weight[labeling] * (size[unsigned(label[run] + 1)] <= max_small_size)
                    change[unsigned(position)] += vote - previous_vote
                    position, previous_vote = position + length[run], vote
            for group in range(n_groups):
                size[group] = 0
        votes, percent = 0, 100 / max(vote_count, 1)
        for position in range(n):
            votes += change[position]
            change[position] = 0
            agreement[bounds[series] + order[bounds[series] + position]] = np.uint8(
                votes * percent + 0.5
            )


@kernel
def pack_runs(
    offset: Int64s,
    length: Int32s,
    label: Int32s,
    kept: Int64s,
    first_run: Int32s,
    packed_length: Int32s,
    packed_label: Int32s,
    n_runs: Int64s,
) -> None:
    """Copy the labelings in each series' row of `kept`, which a negative number may end early.

    `first_run` gets each copied labeling's place among its series' runs.
    """
    packed_count = 0
    for series in range(kept.shape[0]):
        start = packed_count
        for rank in range(kept.shape[1]):
            labeling = kept[series, rank]
            if labeling < 0:
                break
            first_run[labeling] = packed_count - start
            source, count = offset[labeling], offset[labeling + 1] - offset[labeling]
            for run in range(count):
                source_run, target_run = unsigned(source + run), unsigned(packed_count + run)
                packed_length[target_run], packed_label[target_run] = (
                    length[source_run],
                    label[source_run],
                )
            packed_count += count
        n_runs[series] = packed_count - start
