"""A sweep of peers, whose one stored series has a row for each series of the input."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sweepengine.methods.prepare.peer_groups import assign_peer_groups
from sweepengine.methods.prepare.peers import parse_step_times
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.scope import Period
from sweepengine.query.stored import StoredSeries
from sweepengine.report.page.curves import Resolution, build_member_curve, build_scatter_record
from sweepengine.report.page.grids import GridRecords
from sweepengine.report.page.times import PageTimes
from sweepengine.report.time_axis import build_time_axis

_NOT_COMPARED = "not compared: it is empty, not numeric or infinite, or lacks most of the times"


class PeerRecords:
    """The members are judged on their whole curves, and drawn within the period."""

    def __init__(self, series: StoredSeries, rule: Rule, period: Period) -> None:
        self._series, self._verdict = series, rule.judge(series)
        times, about = parse_step_times(series.about), series.about
        steps = np.flatnonzero(period.covers(times, about.time_zone, series.name))
        named_about = replace(about, time_name=about.time_name or "time")
        # The axis' rows are columns of `series.values`.
        self._times = PageTimes.from_axis(build_time_axis(times, steps, named_about))

    def expand_table(self, table: pd.DataFrame) -> pd.DataFrame:
        """Replace the stored series' row of `table` by a row per member, highest score first."""
        series, (score, flagged) = self._series, self._verdict
        groups = assign_peer_groups(series.values)
        judged = groups >= 0
        members = pd.DataFrame(
            {
                "series": series.about.row_names,
                "n_points": judged * series.values.shape[1],
                "n_outliers": pd.Series(flagged, dtype="Int64").where(judged),
                "top_score": score,
                "group": pd.Series(groups, dtype="Int64").where(judged),
                "position": series.position,
                "member": np.arange(len(score)),
                "judged": judged,
                "failed": False,
                "cell": "",
                "input_note": "",
                "note": np.where(judged, "", _NOT_COMPARED),
            }
        )
        ranked = members.iloc[np.lexsort((-score, ~flagged))]
        return pd.concat([ranked, table[table["position"] != series.position]], ignore_index=True)

    def build_curve(self, member: int, resolution: Resolution) -> dict[str, Any] | None:
        values = self._series.values[member, self._times.axis.rows]
        if not np.isfinite(values).any():
            return None
        return build_member_curve(values, self._times, resolution)

    def build_shared_record(self, choice: SelectionSpec) -> dict[str, Any]:
        """Return the grids and the clusters, in which each member is a point."""
        series = self._series
        grids = GridRecords(series.store, np.array([series.position]), choice)
        series, labels = grids.get_winner(0, series)
        if labels is None or series.values.shape[1] == 1:
            return grids.get_record(0)
        resolution = Resolution.from_sizes(np.array([len(labels)]), np.array([2]))
        outlier_rows = np.flatnonzero(self._verdict.flagged)
        return grids.get_record(0) | build_scatter_record(
            series, series.rows, outlier_rows, labels, resolution
        )
