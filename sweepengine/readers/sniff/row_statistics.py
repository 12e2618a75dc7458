"""What each row of a file holds, counted over the columns that hold numbers or dates."""

import numpy as np

from sweepengine.arrays import Bools
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import COMMENT
from sweepengine.readers.sniff.cells import DATUM, EMPTY, WORD, TextRows
from sweepengine.readers.table.columns import matches


class RowStatistics:
    """Per-row counts that distinguish the header and the body from titles and footers."""

    def __init__(self, cells: TextRows, options: ReadOptions) -> None:
        self.cells = cells
        self.by_row = options.layout == "rows"
        is_datum, is_word = cells.kinds == DATUM, cells.kinds == WORD
        has_data = is_datum.any(axis=1)
        self.blank: Bools = (cells.kinds == EMPTY).all(axis=1)
        self.comment = self._mark_comments(has_data)
        self.is_content: Bools = ~self.blank & ~self.comment  # the rows that are neither
        rows = self.is_content & has_data
        datum_counts, word_counts = is_datum[rows].sum(axis=0), is_word[rows].sum(axis=0)
        # The columns that hold numbers or dates in most rows.
        self.data_columns: Bools = (
            (datum_counts > 0)
            & (2 * datum_counts >= datum_counts.max())
            & (datum_counts >= word_counts)
        )
        if self.by_row:
            self.data_columns[0] = False  # names, even where they are numbers
        self.n_data_columns = int(self.data_columns.sum())
        # For each row, how many of those columns hold a number or date, and how many a word.
        self.datum_counts = is_datum[:, self.data_columns].sum(axis=1)
        self.word_counts = is_word[:, self.data_columns].sum(axis=1)
        # The usual number of fields in a row of data, and the rows that are data beyond doubt.
        self.width = int(
            np.bincount(cells.widths, self.is_content * (self.datum_counts + 1e-9)).argmax()
        )
        self.is_data: Bools = rows & (self.word_counts == 0) & (self.datum_counts > 0)
        if not self.by_row:
            self.is_data &= (2 * self.datum_counts > self.n_data_columns) & (
                2 * cells.widths > self.width
            )
        if not self.is_data.any():
            self.is_data = rows & (self.datum_counts > 0)
        self.is_text: Bools = (self.datum_counts == 0) & (
            2 * self.word_counts >= max(1, self.n_data_columns)
        )
        self.after_blank: Bools = np.concatenate([[False], self.blank[:-1]])

    def _mark_comments(self, has_data: Bools) -> Bools:
        cells = self.cells
        rows = np.flatnonzero(cells.kinds[:, 0] == WORD)
        rows = rows[matches(cells.get_cells(rows, 0), COMMENT)]
        first = cells.get_cells(rows, 0)
        # "#" may head a column of row numbers, and "#12" may be a name.
        is_content = matches(first, "#") & (cells.widths[rows] > 1) & (cells.separator != " ")
        if (cells.kinds[:, 0] == DATUM).sum() < has_data.sum() / 2:
            is_content |= matches(first, r"[#%][^\s#].*") & has_data[rows]
        comment = np.zeros(len(has_data), bool)
        comment[rows[~is_content]] = True
        return comment
