"""The query of `Result` for a cleaned copy of the data."""

from functools import partial
from typing import Any

from sweepengine.errors import InputError
from sweepengine.query.base import Queries
from sweepengine.query.cleaning.tables import CLEANING_METHODS, build_long_table, clean_series
from sweepengine.query.cleaning.wide import WideTable
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.scope import Names, Period, Where
from sweepengine.query.streaming import LazyTable, SeriesTable, streamable
lazy from sweepengine.query.cleaning.reviewed import match_reviewed_rows
lazy from sweepengine.query.lists import ListSource


class CleaningQueries(Queries):
    @streamable
    def cleaned(
        self,
        series: Names = None,
        rule: str | None = None,
        *,
        how: str = "blank",
        wide: bool = False,
        outliers: ListSource | None = None,
        status: Names = None,
        where: Where = None,
        start: Any = None,
        end: Any = None,
        **options: Any,
    ) -> LazyTable:
        """A copy of the data with the outliers removed. Events stay, and so do missing values.

        Parameters
        ----------
        how
            "blank" leaves NaN, "drop" leaves out the row, and "interpolate" takes the straight
            line between the nearest readings before and after, with the input value as `original`.
        wide
            Gives `time` and a column per series, in place of a row per reading.
        outliers
            The readings to remove, in place of the rule's: a table with `series`, and `time` or
            `row`, such as some rows of `outliers()`, or the path of a file that holds one. Entries
            are matched by time where they have one, and refused if they contradict the store.
        """
        if how not in CLEANING_METHODS:
            raise InputError(f"how is {how!r}; choose from {', '.join(CLEANING_METHODS)}.")
        if outliers is not None and (rule is not None or options):
            unused = "rule" if rule is not None else next(iter(options))
            raise InputError(f"outliers replaces the rule, so {unused} has no effect; give one.")
        store, series_indices = self._resolve_many_series(series, where, status)
        chosen = (
            Rule.of(store, rule, **options)
            if outliers is None
            else match_reviewed_rows(store, outliers)
        )
        period = Period.of(store, start, end)
        clean = partial(clean_series, store, chosen=chosen, period=period, how=how)
        if wide:
            return WideTable(store, series_indices, period, clean(series_indices), how)
        return SeriesTable(
            store, series_indices, lambda batch: build_long_table(store, batch, clean(batch), how)
        )
