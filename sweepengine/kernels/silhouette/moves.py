"""Delta-encode a sequence of labelings as merges and point moves.

Each group (a cluster, or the noise) is stored in a numbered slot. A slot passes to its *successor*,
the group that receives most of its points, so relabeling is free and a merge is one step. A *move*
reassigns a contiguous range of the other points, and moves between the same two slots form one
*transfer*. Initially slot 0 holds every point. A group's index is its label + 1.
"""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels.jit import jit_expanded, kernel, unsigned

# Columns of `MovePlan.first`.
MERGE, MOVE, TRANSFER, GROUP = range(4)
_NO_SLOT = -1


class MovePlan(NamedTuple):
    first: Int64s  # labeling j has the merges first[j, MERGE]:first[j + 1, MERGE], and so on
    merges: Int32s  # source slot, destination slot; made before the transfers
    moves: Int32s  # start and stop in the order of points, and the transfer
    transfers: Int32s  # source slot, destination slot
    groups: Int32s  # slot, size; a labeling's last is its noise, even if that is empty
    inverse_sizes: Floats  # 1 / each group's size
    n_slots: int


@kernel
def plan_moves(
    labeling_indices: Int64s, offset: Int64s, length: Int32s, label: Int32s, n_points: int
) -> MovePlan:
    """Build the plan for `labeling_indices`, whose labelings are run-length encoded."""
    n_runs = 0
    for j in labeling_indices:
        n_runs += offset[j + 1] - offset[j]
    first = np.zeros((len(labeling_indices) + 1, 4), np.int64)
    merges, group_rows = (
        np.empty((n_runs, 2), np.int32),
        np.empty((n_runs + len(labeling_indices), 2), np.int32),
    )
    moves, transfers = np.empty((2 * n_runs, 3), np.int32), np.empty((2 * n_runs, 2), np.int32)
    buffers = np.zeros((7, n_points + 1), np.int32)
    size, slot_of, groups = buffers[0], buffers[1], buffers[2]
    successor, vote_margin, last_transfer, slots = buffers[3], buffers[4], buffers[5], buffers[6]
    for index in range(n_points + 1):
        slot_of[index], last_transfer[index], slots[index] = _NO_SLOT, -1, index
    previous_runs = np.zeros(
        (n_points, 2), np.int32
    )  # the stop and slot of the previous labeling's runs
    previous_runs[0, 0] = n_points
    overlaps = np.empty((n_points, 3), np.int32)
    n_groups = n_slots = 1
    for j in range(len(labeling_indices)):
        start, stop = offset[labeling_indices[j]], offset[labeling_indices[j] + 1]
        lengths, labels = length[start:stop], label[start:stop]
        n_previous_groups, n_groups = n_groups, _list_groups(lengths, labels, size, groups)
        active_overlaps = overlaps[: _intersect_runs(previous_runs, lengths, labels, overlaps)]
        _select_successors(active_overlaps, successor, vote_margin)
        first[j + 1, MERGE] = _assign_slots(
            slots,
            n_previous_groups,
            groups[:n_groups],
            successor,
            vote_margin,
            slot_of,
            merges,
            first[j, MERGE],
        )
        first[j + 1, MOVE], first[j + 1, TRANSFER] = _record_moves(
            active_overlaps,
            successor,
            slot_of,
            last_transfer,
            moves,
            first[j, MOVE],
            transfers,
            first[j, TRANSFER],
        )
        stop = 0
        for run in range(len(lengths)):
            stop += lengths[run]
            previous_runs[run, 0], previous_runs[run, 1] = stop, slot_of[unsigned(labels[run] + 1)]
        row = first[j, GROUP]
        for group_index in range(n_groups + 1):
            group = groups[group_index] if group_index < n_groups else 0
            if group or group_index == n_groups:
                group_rows[row, 0], group_rows[row, 1] = max(slot_of[group], 0), size[group]
                slot_of[group], size[group] = _NO_SLOT, 0
                row += 1
        first[j + 1, GROUP], n_slots = row, max(n_slots, n_groups)
    moves, transfers = moves[: first[-1, MOVE]], transfers[: first[-1, TRANSFER]]
    inverse_sizes = np.empty(first[-1, GROUP])
    for row in range(len(inverse_sizes)):
        inverse_sizes[row] = 1 / group_rows[row, 1]
    return MovePlan(first, merges, moves, transfers, group_rows, inverse_sizes, n_slots)


@jit_expanded
def _list_groups(lengths: Int32s, labels: Int32s, size: Int32s, groups: Int32s) -> int:
    n_groups = 0
    for run in range(len(lengths)):
        group = unsigned(labels[run] + 1)
        groups[unsigned(n_groups)] = group
        n_groups += size[group] == 0
        size[group] += lengths[run]
    return n_groups


@jit_expanded
def _intersect_runs(
    previous_runs: Int32s, lengths: Int32s, labels: Int32s, overlaps: Int32s
) -> int:
    """Write the stop, old slot and new group of each range in which both are constant."""
    count = old = run = run_start = 0
    while run < len(lengths):
        new_run, old_run, row = unsigned(run), unsigned(old), unsigned(count)
        stop, old_stop = run_start + lengths[new_run], previous_runs[old_run, 0]
        overlaps[row, 0] = stop if stop < old_stop else old_stop
        overlaps[row, 1], overlaps[row, 2] = previous_runs[old_run, 1], labels[new_run] + 1
        count += 1
        old += old_stop <= stop
        run += stop <= old_stop
        run_start = stop if stop <= old_stop else run_start
    return count


@jit_expanded
def _select_successors(overlaps: Int32s, successor: Int32s, vote_margin: Int32s) -> None:
    """Select each slot's successor group by weighted Boyer-Moore majority vote."""
    start = 0
    for row in range(len(overlaps)):
        stop, slot, group = overlaps[row, 0], unsigned(overlaps[row, 1]), overlaps[row, 2]
        votes = stop - start
        if successor[slot] == group:
            vote_margin[slot] += votes
        elif vote_margin[slot] >= votes:
            vote_margin[slot] -= votes
        else:
            successor[slot], vote_margin[slot] = group, votes - vote_margin[slot]
        start = stop


@jit_expanded
def _assign_slots(
    slots: Int32s, n_used: int, groups: Int32s, successor: Int32s, vote_margin: Int32s,
    slot_of: Int32s,
    merges: Int32s, merge: int,
) -> int:  # fmt: skip
    """Give each successor one slot and merge its other slots into it; new groups get free slots.

    `slots` lists every slot, those in use first. Returns the new end of `merges`.
    """
    n_taken = 0
    for index in range(n_used):
        slot = slots[index]
        vote_margin[slot] = 0
        if slot_of[successor[slot]] == _NO_SLOT:
            slot_of[successor[slot]] = slot
            slots[index], slots[n_taken] = slots[n_taken], slot
            n_taken += 1
        else:
            merges[merge, 0], merges[merge, 1] = slot, slot_of[successor[slot]]
            merge += 1
    for group in groups:
        if slot_of[group] == _NO_SLOT:
            slot_of[group] = slots[n_taken]
            n_taken += 1
    return merge


@jit_expanded
def _record_moves(
    overlaps: Int32s, successor: Int32s, slot_of: Int32s, last_transfer: Int32s,
    moves: Int32s, move: int, transfers: Int32s, first_transfer: int,
) -> tuple[int, int]:  # fmt: skip
    """Record moves of points outside their slot's successor. Return the ends of both tables."""
    start, end = 0, first_transfer
    for row in range(len(overlaps)):
        stop, old, new = overlaps[row, 0], successor[unsigned(overlaps[row, 1])], overlaps[row, 2]
        if new != old:
            source, destination = slot_of[old], slot_of[new]
            # Most moves lead to or from the noise, so a cluster's latest transfer mostly fits.
            cluster = new if new else old
            transfer_index = last_transfer[cluster]
            if (
                transfer_index < first_transfer
                or transfers[transfer_index, 0] != source
                or transfers[transfer_index, 1] != destination
            ):
                transfers[end, 0], transfers[end, 1] = source, destination
                last_transfer[cluster] = transfer_index = end
                end += 1
            moves[move, 0], moves[move, 1], moves[move, 2] = start, stop, transfer_index
            move += 1
        start = stop
    return move, end
