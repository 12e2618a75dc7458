"""The cells of a text file or sheet, before its table has been located."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweepengine.arrays import Array, Int64s
from sweepengine.errors import InputError
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import DATA, PLAIN_NUMBER
from sweepengine.readers.source import MAX_ARRAY_BYTES, check_size
from sweepengine.readers.table.columns import Text, as_text, is_filled, is_missing, matches

EMPTY, ABSENT, DATUM, WORD = range(4)  # nothing; a missing-value marker; a number or date; the rest
# Tried first, since compiling the pattern of all data takes longer than reading a small file.
_COMMON_DATA = (
    rf"{PLAIN_NUMBER}|-?\d+,\d+"
    r"|(?:\d{4}-\d\d-\d\d|\d\d?\.\d\d?\.\d{4}|\d\d?/\d\d?/\d{4})(?:[ t]\d\d?(?::\d\d){1,2})?"
)
_BATCH_CELLS = 2**18
_BATCH_ROWS = 500  # few enough that the garbage collector never walks many live rows


@dataclass(frozen=True, slots=True)
class TextRows:
    """Rows of text cells, of any widths. Row 0 is line 1."""

    text: Text  # all cells, row after row, then one empty cell
    starts: Int64s
    widths: Int64s
    kinds: Array  # rows × the greatest width
    separator: str

    @classmethod
    def from_rows(
        cls, rows: Iterable[list[str]], options: ReadOptions, separator: str = ""
    ) -> TextRows:
        """Collect and classify the cells of some rows."""
        remaining = iter(rows)
        batches = []
        while batch := list(itertools.islice(remaining, _BATCH_ROWS)):
            batches.append(pa.array(batch, pa.list_(pa.string())))
        lists = pa.concat_arrays(batches)
        widths = np.asarray(pc.list_value_length(lists), np.int64)
        check_size(8 * len(widths) * int(widths.max()), MAX_ARRAY_BYTES)
        text = as_text(pa.concat_arrays([lists.flatten(), pa.array([""])]))
        kinds = np.zeros((len(widths), max(1, widths.max())), np.int8)
        kinds[np.arange(kinds.shape[1]) < widths[:, None]] = _classify_cells(text, options)[:-1]
        cells = cls(text, np.cumsum(widths) - widths, widths, kinds, separator)
        if separator:
            cells._check_quotes()
        return cells

    def get_row(self, row: int) -> list[str]:
        """Return the cells of a row, a line break in one written as a space."""
        cells = self.text.slice(self.starts[row], self.widths[row]).to_pylist()
        return [" ".join(cell.splitlines()) for cell in cells]

    def get_cells(self, rows: Int64s, columns: Int64s | int) -> Text:
        """Return a cell of each row, empty where the row is too short."""
        inside = columns < self.widths[rows]
        indexes = np.where(inside, self.starts[rows] + columns, len(self.text) - 1)
        return self.text.take(indexes.ravel())

    def iter_columns(self, rows: Int64s, positions: Sequence[int]) -> Iterator[Text]:
        """Yield the cells of `rows` in each of `positions`. Batching saves Arrow calls."""
        batch_size = _BATCH_CELLS // (len(rows) + 1) + 1
        for first in range(0, len(positions), batch_size):
            batch = np.array(positions[first : first + batch_size])
            text = self.get_cells(rows, batch[:, None])
            yield from (text.slice(index * len(rows), len(rows)) for index in range(len(batch)))

    def compute_filled_widths(self, rows: Int64s) -> Int64s:
        """Return the width of each row up to its last filled cell."""
        filled = self.kinds[rows] != EMPTY
        return np.where(filled.any(axis=1), filled.shape[1] - filled[:, ::-1].argmax(axis=1), 0)

    def quote(self, row: int) -> str:
        """Show the start of a row, for a message."""
        return f"line {row + 1} ({(self.separator or ',').join(self.get_row(row))[:60]!r})"

    def _check_quotes(self) -> None:
        """Refuse a stray quote, which would swallow the rows after it into one cell."""
        multiline_indexes = np.flatnonzero(np.asarray(pc.match_substring(self.text, "\n")))
        rows = np.searchsorted(self.starts, multiline_indexes, side="right") - 1
        for cell, row in zip(self.text.take(multiline_indexes).to_pylist(), rows, strict=True):
            separator_count = np.median(self.widths[:: len(self.widths) // 100 + 1]) - 1
            if any(
                line.count(self.separator) >= separator_count and any(map(str.isdigit, line))
                for line in cell.split("\n")[1:]
            ):
                raise InputError(
                    f"a quote opened on line {row + 1} runs on into the rows below it. Close it "
                    "or remove it."
                )


def _classify_cells(text: Text, options: ReadOptions) -> Array:
    kinds = np.where(is_filled(text), np.int8(WORD), np.int8(EMPTY))
    kinds[matches(text, _COMMON_DATA)] = DATUM
    word_indexes = np.flatnonzero(kinds == WORD)
    kinds[word_indexes[matches(text.take(word_indexes), DATA)]] = DATUM
    word_indexes = np.flatnonzero(kinds == WORD)
    kinds[word_indexes[is_missing(text.take(word_indexes), options.missing)]] = ABSENT
    return kinds
