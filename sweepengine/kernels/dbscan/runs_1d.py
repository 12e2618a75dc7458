"""Convert DBSCAN's intervals on one feature to run-length encoded labels.

Clusters are numbered by their minimum core point index. Only border points of adjacent intervals
can overlap, and they get the lower label. Runs are maximal, so equal labelings have equal runs.
"""

from sweepengine.arrays import Int32s, Int64s
from sweepengine.kernels.jit import jit_inlined, signed

# Columns of `clusters`: the interval with its border points, and the minimum core point index.
START, STOP, MIN_CORE = range(3)
_NOISE = -1


@jit_inlined
def rank_clusters(clusters: Int32s, first: int, stop: int, keys: Int64s) -> None:
    """Replace the MIN_CORE column of clusters[first:stop] by its ranks, using Shell sort."""
    count = stop - first
    for c in range(count):
        keys[c] = (signed(clusters[first + c, MIN_CORE]) << 32) + first + c
    gap = count
    while gap > 1:
        gap = gap // 4 | 1
        for c in range(gap, count):
            key, index = keys[c], c
            while index >= gap and keys[index - gap] > key:
                keys[index] = keys[index - gap]
                index -= gap
            keys[index] = key
    for rank in range(count):
        clusters[keys[rank] & 0xFFFFFFFF, MIN_CORE] = rank


@jit_inlined
def write_runs(clusters: Int32s, first: int, end: int, size: int, runs: Int32s, run: int) -> int:
    """Write the numbered clusters and the noise between them from `run` on; return the end."""
    covered = 0
    for c in range(first, end):
        start, stop, label = clusters[c, START], clusters[c, STOP], clusters[c, MIN_CORE]
        if start > covered:
            runs[run, 0], runs[run, 1] = start - covered, _NOISE
            run += 1
            covered = start
        if c + 1 < end and clusters[c + 1, MIN_CORE] < label:
            stop = min(stop, clusters[c + 1, START])
        runs[run, 0], runs[run, 1] = stop - covered, label
        run += 1
        covered = stop
    if covered < size:
        runs[run, 0], runs[run, 1] = size - covered, _NOISE
        run += 1
    return run
