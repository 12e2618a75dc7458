"""Score the labelings of a plan, for one tile of `WIDTH` target points at a time.

For each slot of the plan (see `moves`) we keep the targets' summed distances to its points. One
pass over all points finds the same sums for the points of each transfer, and each labeling then
follows from the one before by adding and subtracting those. Which targets are among the points of
a slot or a transfer is kept likewise, as a bit for each.

Distances are counted in whole units, so small that their total just fits a float64's 53 bits. Sums
are therefore exact, whatever moves led to them. Where that is too coarse, further *digits* of each
distance are summed in rows of their own. Scores are whole numbers of `SCORE_UNIT` too.
"""

import numpy as np

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.kernels import simd
from sweepengine.kernels.geometry.tile_distances import compute_tile_distances
from sweepengine.kernels.jit import jit_helper, jit_inlined, kernel, signed, unsigned
from sweepengine.kernels.silhouette.moves import GROUP, MERGE, TRANSFER, MovePlan
from sweepengine.kernels.simd import WIDTH, Vector, broadcast, load, store, where_bit

SCORE_UNIT = 2.0**-36
TOTAL, ERROR, DEFINED = range(3)

_MAX_DISTANCE, _MIN_DENOMINATOR = 1e200, 1e-280
_CHUNK_SIZE = 128  # points whose distances to a tile stay in the first-level cache


@kernel
def replay_plan(
    points: Floats,
    targets: Int64s,
    scales: Floats,
    plan: MovePlan,
    n_digits: int,
    score_without_noise: bool,
) -> Int64s:
    """Each labeling's total silhouette, a bound on its error, and whether it is defined.

    `targets` are ascending positions among the points, whose units per distance are `scales`. The
    result is 3 × 2 × labelings: with noise as a group, and without it if `score_without_noise`.
    """
    (n_points, n_features), n_labelings, radix = points.shape, len(plan.first) - 1, 2.0**52
    while radix * n_points >= 2.0**52:
        radix /= 2
    first, moves = _split_moves_by_chunk(plan.moves, n_points)
    tile, prefix = simd.allocate_zero_rows(n_features + 1), simd.allocate_zero_rows(_CHUNK_SIZE + 1)
    transfer_sums = simd.allocate_zero_rows(n_digits * len(plan.transfers))
    sums = simd.allocate_zero_rows((n_digits + 1) * plan.n_slots)
    transfer_masks, slot_masks = (
        np.zeros(len(plan.transfers), np.int32),
        np.zeros(plan.n_slots, np.int32),
    )
    totals, prefix_masks = (
        simd.allocate_zero_rows(2 * (1 + score_without_noise) * n_labelings),
        np.zeros(_CHUNK_SIZE + 1, np.int32),
    )
    for start in range(0, len(targets), WIDTH):
        tile_targets = targets[start : start + WIDTH]
        for i in range(WIDTH):  # the last tile is padded with targets that are in no group
            target = min(start + i, len(targets) - 1)
            for f in range(n_features):
                tile[f, i] = points[targets[target], f]
            tile[n_features, i] = scales[targets[target]]
        for row in range(n_digits * plan.n_slots):
            store(sums, row, broadcast(0.0))
        for slot in range(plan.n_slots):
            slot_masks[slot] = 0 if slot else (1 << len(tile_targets)) - 1
        for chunk in range(tile_targets[0] // _CHUNK_SIZE, tile_targets[-1] // _CHUNK_SIZE + 1):
            _mark_moved_targets(
                tile_targets,
                chunk * _CHUNK_SIZE,
                moves[first[chunk] : first[chunk + 1]],
                prefix_masks,
                transfer_masks,
            )
        for digit in range(n_digits):
            total, base = broadcast(0.0), digit * len(plan.transfers)
            for chunk in range(len(first) - 1):
                chunk_points = points[chunk * _CHUNK_SIZE : (chunk + 1) * _CHUNK_SIZE]
                compute_tile_distances(tile, chunk_points, prefix[1:])
                _accumulate_digit(
                    prefix, len(chunk_points), load(tile, n_features), digit, n_digits, radix
                )
                total = total + load(prefix, len(chunk_points))
                for move in range(unsigned(first[chunk]), unsigned(first[chunk + 1])):
                    moved = load(prefix, moves[move, 1]) - load(prefix, moves[move, 0])
                    row = base + moves[move, 2]
                    store(transfer_sums, row, load(transfer_sums, row) + moved)
            store(sums, digit * plan.n_slots, total)
        _score_labelings(plan, radix, transfer_sums, transfer_masks, sums, slot_masks, totals)
    result = np.zeros((3, 2, n_labelings), np.int64)
    for j in range(n_labelings):
        noise = plan.first[j + 1, GROUP] - 1
        n_clusters, n_noise = noise - plan.first[j, GROUP], plan.groups[noise, 1]
        result[DEFINED, 0, j] = 2 <= n_clusters + (n_noise > 0) < n_points
        result[DEFINED, 1, j] = 2 <= n_clusters < n_points - n_noise
        for variant in range(1 + score_without_noise):
            row = 2 * (variant * n_labelings + j)
            for i in range(WIDTH):
                result[TOTAL, variant, j] += signed(totals[row, i])
                result[ERROR, variant, j] += signed(totals[row + 1, i])
    return result


@jit_helper
def _split_moves_by_chunk(moves: Int32s, n_points: int) -> tuple[Int64s, Int32s]:
    """Return each chunk's offset, and the moves split by chunk with chunk-relative bounds."""
    first = np.zeros((n_points - 1) // _CHUNK_SIZE + 3, np.int64)
    for move in range(len(moves)):
        for chunk in range(moves[move, 0] // _CHUNK_SIZE, (moves[move, 1] - 1) // _CHUNK_SIZE + 1):
            first[chunk + 2] += 1
    for chunk in range(2, len(first)):
        first[chunk] += first[chunk - 1]
    chunk_moves = np.empty((first[-1], 3), np.int32)
    for move in range(len(moves)):
        start, stop = moves[move, 0], moves[move, 1]
        for chunk in range(start // _CHUNK_SIZE, (stop - 1) // _CHUNK_SIZE + 1):
            row, base = first[chunk + 1], chunk * _CHUNK_SIZE
            chunk_moves[row, 0], chunk_moves[row, 1] = (
                max(start - base, 0),
                min(stop - base, _CHUNK_SIZE),
            )
            chunk_moves[row, 2], first[chunk + 1] = moves[move, 2], row + 1
    return first[:-1], chunk_moves


@jit_inlined
def _mark_moved_targets(
    targets: Int64s, base: int, moves: Int32s, prefix_masks: Int32s, transfer_masks: Int32s
) -> None:
    """Set the bits of the targets that each transfer moves in the chunk starting at `base`."""
    count = 0
    for index in range(len(prefix_masks)):
        while count < len(targets) and targets[count] < base + index:
            count += 1
        prefix_masks[index] = (1 << count) - 1
    for move in range(len(moves)):
        start, stop = unsigned(moves[move, 0]), unsigned(moves[move, 1])
        transfer_masks[unsigned(moves[move, 2])] |= prefix_masks[start] ^ prefix_masks[stop]


@jit_inlined
def _accumulate_digit(
    prefix: Floats, count: int, scales: Vector, digit: int, n_digits: int, radix: float
) -> None:
    """Turn squared distances, from row 1 on, into running sums of one of their digits."""
    total = broadcast(0.0)
    for row in range(1, count + 1):
        units = simd.sqrt(load(prefix, row)) * scales
        for _ in range(digit):
            units = (units - simd.floor(units)) * broadcast(radix)
        # Rounding the last digit up keeps a sum of 0 for true duplicates alone.
        total = total + (simd.ceil(units) if digit == n_digits - 1 else simd.floor(units))
        store(prefix, row, total)


@jit_helper
def _score_labelings(
    plan: MovePlan, radix: float, transfer_sums: Floats, transfer_masks: Int32s, sums: Floats,
    slot_masks: Int32s,
    totals: Floats,
) -> None:  # fmt: skip
    """Add one tile's scores to `totals`, and reset `transfer_sums` and `transfer_masks` to 0.

    `transfer_sums` and `sums` have one block of rows per digit. `sums` has an extra block for the
    combined digits.
    """
    first, merges, _, transfers, groups, inverse_sizes, n_slots = plan
    n_digits, zero, n_labelings = len(sums) // n_slots - 1, broadcast(0.0), len(first) - 1
    resolution, combined_offset = (
        radix ** (1 - n_digits),
        0 if n_digits == 1 else n_digits * n_slots,
    )

    def merge_slots(source: int, target: int) -> None:
        slot_masks[target] |= slot_masks[source]
        slot_masks[source] = 0
        for digit in range(n_digits):
            source_row, target_row = (
                digit * n_slots + signed(source),
                digit * n_slots + signed(target),
            )
            store(sums, target_row, load(sums, target_row) + load(sums, source_row))
            store(sums, source_row, zero)

    def apply_transfer(transfer_index: int, source: int, target: int) -> None:
        slot_masks[source] ^= transfer_masks[transfer_index]
        slot_masks[target] ^= transfer_masks[transfer_index]
        transfer_masks[transfer_index] = 0
        for digit in range(n_digits):
            source_row, target_row = (
                digit * n_slots + signed(source),
                digit * n_slots + signed(target),
            )
            row = digit * len(transfers) + signed(transfer_index)
            store(sums, source_row, load(sums, source_row) - load(transfer_sums, row))
            store(sums, target_row, load(sums, target_row) + load(transfer_sums, row))
            store(transfer_sums, row, zero)

    def join_digits(slot: int) -> None:
        total = zero
        for digit in range(n_digits - 1, -1, -1):
            total = total * broadcast(1 / radix) + load(sums, digit * n_slots + slot)
        store(sums, combined_offset + slot, total)

    for j in range(n_labelings):
        for m in range(unsigned(first[j, MERGE]), unsigned(first[j + 1, MERGE])):
            merge_slots(unsigned(merges[m, 0]), unsigned(merges[m, 1]))
        for t in range(unsigned(first[j, TRANSFER]), unsigned(first[j + 1, TRANSFER])):
            apply_transfer(t, unsigned(transfers[t, 0]), unsigned(transfers[t, 1]))
        start, noise = first[j, GROUP], first[j + 1, GROUP] - 1
        for group in range(start, noise + 1 if n_digits > 1 else 0):
            join_digits(groups[group, 0])
        # Per target: its distance sum to its group, the others in it, and the least mean distance
        # to another group.
        within, n_others, nearest = zero, zero, broadcast(_MAX_DISTANCE)
        for variant in range(int(len(totals) > 2 * n_labelings), -1, -1):
            stop = noise + (variant == 0 and groups[noise, 1] > 0)
            for group in range(unsigned(start), unsigned(stop)):
                total, bits = (
                    load(sums, combined_offset + groups[group, 0]),
                    slot_masks[unsigned(groups[group, 0])],
                )
                mean = total * broadcast(inverse_sizes[group])
                if bits:
                    within = where_bit(bits, total, within)
                    n_others = where_bit(bits, broadcast(groups[group, 1] - 1.0), n_others)
                    mean = where_bit(bits, broadcast(_MAX_DISTANCE), mean)
                nearest = simd.minimum(nearest, mean)
            score, error_bound = _compute_fixed_point_scores(within, n_others, nearest, resolution)
            start, row = stop, 2 * (variant * n_labelings + j)
            store(totals, row, load(totals, row) + score)
            store(totals, row + 1, load(totals, row + 1) + error_bound)


@jit_inlined
def _compute_fixed_point_scores(
    within: Vector, n_others: Vector, nearest: Vector, resolution: float
) -> tuple[Vector, Vector]:
    """The silhouettes and their error bounds. A target that is alone or in no group scores 0."""
    between, half = nearest * n_others, broadcast(0.5)
    larger = simd.maximum(within, between)
    weight = broadcast(1 / SCORE_UNIT) / simd.maximum(larger, broadcast(_MIN_DENOMINATOR))
    # Either mean is too high by less than one unit of the last digit.
    error_bound = simd.minimum(n_others * broadcast(resolution), larger)
    score = simd.multiply_add(between - within, weight, half)
    return simd.floor(score), simd.floor(simd.multiply_add(error_bound, weight, half))
