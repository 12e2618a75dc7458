"""The queries of `Result` about outliers and events."""

from collections.abc import Iterable
from functools import partial
from typing import Any, cast

import pandas as pd

from sweepengine.methods.outliers.verdict import threshold
from sweepengine.query.base import Queries
from sweepengine.query.outliers.events import build_events_table, validate_kinds, warn_of_unsearched
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.outliers.tables import (
    build_many_points_table,
    build_outliers_table,
    build_points_table,
    build_ranking_table,
)
from sweepengine.query.provenance import record_arguments
from sweepengine.query.scope import Names, Period, Where, normalize_names
from sweepengine.query.streaming import LazyTable, SeriesTable, SingleFrame, streamable
lazy from sweepengine.query.lists import ListSource
lazy from sweepengine.query.outliers.evaluation import build_evaluation_table
lazy from sweepengine.query.outliers.judging import judged_table


class OutlierQueries(Queries):
    @streamable
    def points(
        self,
        series: Names = None,
        rule: str | None = None,
        *,
        where: Where = None,
        start: Any = None,
        end: Any = None,
        **options: Any,
    ) -> LazyTable:
        """Every row: `row`, `time`, the values, `label`, `score`, `outlier` and `event_score`.

        `expected`, `lower`, `upper` and any `feature` are as in `outliers`.
        `event_score` is above 1 inside an event. `label` is −2 throughout in a series that has no
        best cell, and a detrended series also has `trend`. Unless one series is named, or the store
        has no other, the rows of all that are meant follow each other, with a column `series`.
        """
        if not where and self._is_single_series(series):
            stored_series = self._resolve_one_series(cast(str | None, series))
            outlier_rule, period = (
                Rule.of(stored_series.store, rule, **options),
                Period.of(stored_series.store, start, end),
            )
            return SingleFrame(build_points_table(stored_series, outlier_rule, period))
        store, series_indices = self._resolve_many_series(series, where)
        outlier_rule, period = Rule.of(store, rule, **options), Period.of(store, start, end)
        return SeriesTable(
            store,
            series_indices,
            lambda batch: build_many_points_table(store, batch, outlier_rule, period),
        )

    @streamable
    def events(
        self,
        series: Names = None,
        *,
        start: Any = None,
        end: Any = None,
        kind: Names = None,
        new: bool = False,
        by: Names = None,
        sensitivity: float = 1.0,
        status: Names = None,
        where: Where = None,
    ) -> LazyTable:
        """A row per anomalous stretch that overlaps `start` to `end`.

        Parameters
        ----------
        kind
            One or several of "spike" (adjacent outliers), "level", "flat", "variance", "shape" and
            "gap" (missing readings, or a series that stops while the others go on).
        sensitivity
            An event's score is above 1 / `sensitivity`.
        new
            Only the events that the store's latest run found first.
        by
            One or several coordinates, such as "host". Overlapping events of the series that share
            them are merged, and `series_count` and `series` say which those are.

        Returns
        -------
        DataFrame
            `series`, `first_row`, `last_row` (both included), `start`, `end`, `kind`, `score`,
            `peak_time`, `peak_value`, `expected` (the usual value there), `ongoing` (it reaches the
            series' last row) and `first_seen` (the time of the run that first found it). With
            several features, `features` names those responsible, and first that of the peak.
        """
        store, series_indices = self._resolve_many_series(series, where, status)
        build_frame = partial(
            build_events_table,
            store,
            threshold=threshold(sensitivity),
            period=Period.of(store, start, end),
            kinds=validate_kinds(kind),
            by=normalize_names(by),
            only_new=new,
        )
        warn_of_unsearched(store, series_indices)
        if by:
            return SingleFrame(build_frame(series_indices))
        return SeriesTable(store, series_indices, build_frame)

    @record_arguments
    def evaluate_events(
        self,
        incidents: ListSource,
        *,
        sensitivity: float | Iterable[float] | None = None,
        series: Names = None,
        where: Where = None,
    ) -> pd.DataFrame:
        """Score the events against known incidents, at each of a grid of sensitivities.

        Parameters
        ----------
        incidents
            A table, or the path of a file that holds one, with `series`, and `start` and `end` or
            `first_row` and `last_row`. Both ends are included, and extended by 10 rows.
        sensitivity
            The grid, to which 1 is added. By default from 0.25 to 2.

        Returns
        -------
        DataFrame
            A row per `sensitivity`. `recall`, `precision` and `f1` are means over the series that
            have incidents. `false_event_count` and `flagged_fraction` (of rows) cover all series.
            `best` marks the highest `f1`; ties go to fewer false events, then to the nearest to 1.
        """
        store, series_indices = self._resolve_many_series(series, where)
        warn_of_unsearched(store, series_indices)
        return build_evaluation_table(store, series_indices, incidents, sensitivity)

    def judge(
        self, series: str | None, values: Any, time: Any = None, *, sensitivity: float = 1.0
    ) -> pd.DataFrame:
        """Score new readings against a stored series, and store nothing.

        Parameters
        ----------
        values
            Values, or readings × features, in the input's units.
        time
            When each was measured. By default they follow the stored rows at the usual interval.

        Returns
        -------
        DataFrame
            A row per reading: any `time`, the values, `score`, `outlier`, `event_score`, `event`,
            and the band: `expected`, `lower` and `upper`, of `feature` where there are several.
        """
        return judged_table(self._resolve_one_series(series), values, time, threshold(sensitivity))

    @streamable
    def outliers(
        self,
        rule: str | None = None,
        *,
        series: Names = None,
        status: Names = None,
        where: Where = None,
        start: Any = None,
        end: Any = None,
        **options: Any,
    ) -> LazyTable:
        """A row per single reading that is anomalous, by its value or for its time.

        Parameters
        ----------
        rule
            - "score", the default: the score is above 1 / `sensitivity` (1).
            - "values": the same, with a score that looks at the values and not at their order.
            - "noise": the noise of the best DBSCAN cell.
            - "centroid": farther than `threshold` (3) from the centroid, in the best k-means cell.
            - "distant": the `n` (10) points of each series that are farthest from their centroids.
            - "lof": the Local Outlier Factor among `n` (20) neighbours is above `threshold` (1.5).

        Returns
        -------
        DataFrame
            `series`, `row`, `time`, the values, `score`, `kind` ("alone", "run" or "group"), and
            for each method its `agreement`: the share of its cells that set the point apart.
            Under the rule "score", a reading is an outlier if it lies outside `lower` to `upper`,
            and `expected` is the usual value there. With several features, the three refer to the
            `feature` that lies farthest out.
        """
        store, series_indices = self._resolve_many_series(series, where, status)
        outlier_rule, period = Rule.of(store, rule, **options), Period.of(store, start, end)
        return SeriesTable(
            store,
            series_indices,
            lambda batch: build_outliers_table(store, batch, outlier_rule, period),
        )

    @record_arguments
    def ranking(
        self,
        rule: str | None = None,
        *,
        series: Names = None,
        status: Names = None,
        where: Where = None,
        start: Any = None,
        end: Any = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The series, those most in need of a look first.

        The columns are `series`, `n_points`, `n_outliers`, `top_score`, `n_events`,
        `longest_event` (in rows), `top_event_score`, the top-scoring outlier's `top_row`,
        `top_time` and `top_value`, and `status`. A series that was not judged has no counts.
        """
        store, series_indices = self._resolve_many_series(series, where, status)
        outlier_rule, period = Rule.of(store, rule, **options), Period.of(store, start, end)
        return build_ranking_table(store, series_indices, outlier_rule, period)
