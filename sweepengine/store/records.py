"""Results on their way into a store."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from sweepengine.arrays import Array, Int64s
from sweepengine.methods.labelings import LazyCellTable
from sweepengine.store.fields import OK, SKIPPED


@dataclass
class Records:
    """One layer's content for some series. An array that is left out keeps its fill."""

    layer: str
    positions: Int64s
    columns: dict[str, Array]
    ragged: dict[str, Array] = field(default_factory=dict)  # the series' stretches, end to end
    tables: dict[str, LazyCellTable] = field(
        default_factory=dict
    )  # the columns with a value per cell

    def column(self, key: str) -> Array | LazyCellTable | None:
        return self.columns.get(key, self.tables.get(key))

    def remarks(self) -> Iterator[tuple[str, int, str, str]]:
        """The layer, position, status and reason of each series that is not plain ok."""
        status, reason = self.columns["status"], self.columns["reason"]
        for index in np.flatnonzero(((status != OK) & (status != SKIPPED)) | (reason != "")):
            # A series that one preparation skips still has its other results.
            series_status = OK if status[index] == SKIPPED else status[index]
            yield self.layer, int(self.positions[index]), series_status, reason[index]


def build_status_records(layer: str, positions: Int64s, status: str, reason: str) -> Records:
    texts = {"status": status, "reason": reason}
    columns = {key: np.array([text], object).repeat(len(positions)) for key, text in texts.items()}
    return Records(layer, positions, columns)
