"""Which series are swept together. The number of workers plays no role here."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from math import prod

import numpy as np

from sweepengine.arrays import Array, Bools
from sweepengine.engine.request import Request
from sweepengine.methods.grid import Cost
from sweepengine.store.schema import NO_PART, get_part_array_name

_PART_SECONDS = 0.25  # shorter parts cost more in files and commits than they gain in balance
_PART_VALUES = 2**18
_PART_CELLS = 2**22


@dataclass
class Part:
    """Series of one block that are swept together, and share the chunks of ragged arrays."""

    number: int
    block: int
    layers: tuple[str, ...]
    positions: list[int] = field(default_factory=list)
    seconds: float = 0.0  # as forecast, like the memory
    memory: float = 0.0
    n_values: int = 0


def divide(
    request: Request,
    arrays: dict[str, Array],
    to_do: dict[str, Bools],
    numbers: Iterator[int],
    block_size: int,
) -> list[Part]:
    """Divide the work, and note each series' part in `arrays`. New parts get the `numbers`.

    A stored part that is to be done as a whole stays one, so that a resumed run lays out the same.
    """
    lengths, widths = arrays["length"].tolist(), arrays["n_features"].tolist()
    max_series_count = max(
        1,
        _PART_CELLS // max((prod(method.shape) for method in request.methods.values()), default=1),
    )
    sizes = {name: Counter(arrays[get_part_array_name(name)].tolist()) for name in to_do}
    parts = []

    @cache
    def cost(layers: tuple[str, ...], length: int, n_features: int) -> Cost:
        layer_costs = [request.cost(name, length, n_features) for name in layers]
        return Cost(*map(sum, zip(*layer_costs, strict=True)))

    for block, stored, positions in _group_by_layers(arrays, to_do, block_size):
        layers, (number, *other_numbers) = tuple(stored), set(stored.values())
        is_whole = all(sizes[name][number] == len(positions) for name in layers)
        stays = is_whole and number != NO_PART and not other_numbers
        parts.append(part := Part(number if stays else next(numbers), block, layers))
        for position in positions:
            seconds, memory = cost(layers, lengths[position], widths[position])
            n_values = lengths[position] * widths[position]
            is_full = (
                part.seconds + seconds > _PART_SECONDS
                or part.n_values + n_values > _PART_VALUES
                or len(part.positions) == max_series_count
            )
            if is_full and part.positions and not stays:
                parts.append(part := Part(next(numbers), block, layers))
            part.positions.append(position)
            part.seconds += seconds
            part.memory += memory
            part.n_values += n_values
    for part in parts:
        for name in part.layers:
            arrays[get_part_array_name(name)][part.positions] = part.number
    return parts


def _group_by_layers(
    arrays: dict[str, Array], to_do: dict[str, Bools], block_size: int
) -> Iterator[tuple[int, dict[str, int], list[int]]]:
    """Group the series of each block that have the same layers to do, in the same stored parts."""
    positions = np.flatnonzero(np.logical_or.reduce(list(to_do.values())))
    columns = [
        np.where(due[positions], arrays[get_part_array_name(name)][positions], None).tolist()  # type: ignore[call-overload]
        for name, due in to_do.items()
    ]
    groups = defaultdict(list)
    for position, stored in zip(positions.tolist(), zip(*columns, strict=True), strict=True):
        groups[position // block_size, stored].append(position)
    for (block, stored), members in groups.items():
        yield (
            block,
            {name: n for name, n in zip(to_do, stored, strict=True) if n is not None},
            members,
        )
