"""How a `Result` is displayed in a notebook: its overview, top findings and winners."""

import warnings

import numpy as np
import pandas as pd

from sweepengine.arrays import Array
from sweepengine.errors import UnfinishedWarning
from sweepengine.query.cells.queries import CellQueries
from sweepengine.query.outliers.queries import OutlierQueries
from sweepengine.query.overview import as_html
from sweepengine.store.reader import Store
from sweepengine.store.schema import POINTS
from sweepengine.store.silence import get_silence

_MAX_ROWS = 5
_EVENT_COLUMNS = ["series", "kind", "start", "end", "peak_value", "expected", "score"]
_OUTLIER_COLUMNS = ["series", "name", "row", "time", "feature", "value", "expected", "score"]
_WINNER_COLUMNS = ["structure", "n_clusters", "silhouette"]


class NotebookDisplay(CellQueries, OutlierQueries):
    def _repr_html_(self) -> str:
        store = self.snapshot()
        with warnings.catch_warnings(action="ignore", category=UnfinishedWarning):
            tables = {
                "Strongest events": self._list_top_events(store),
                "Strongest outliers": self._list_top_outliers(store),
                "Winners": self._list_winners(store),
            }
        sections = [
            f"<p><b>{title}</b></p>{_render_table(table)}"
            for title, table in tables.items()
            if len(table)
        ]
        return "".join([as_html(store), *sections])

    def _list_top_events(self, store: Store) -> pd.DataFrame:
        events = self.events(_select_top_series(store, _get_event_scores(store)))
        return events.nlargest(_MAX_ROWS, "score").filter(_EVENT_COLUMNS)

    def _list_top_outliers(self, store: Store) -> pd.DataFrame:
        outliers = self.outliers(
            series=_select_top_series(store, store.column(POINTS, "top_score"))
        )
        return outliers.nlargest(_MAX_ROWS, "score").filter(_OUTLIER_COLUMNS)

    def _list_winners(self, store: Store) -> pd.DataFrame:
        """Return the best cells of the series with the strongest findings."""
        methods = store.manifest.methods.values()
        if not methods:
            return pd.DataFrame()
        names = _select_top_series(
            store, _get_event_scores(store), store.column(POINTS, "top_score")
        )
        best = self.best(series=names).sort_values(
            "series", key=lambda column: column.map(names.index)
        )
        parameters = dict.fromkeys(
            name for method in methods for name in (*method.variant_axes, *method.parameters)
        )
        columns = ["series", "method", *parameters, *_WINNER_COLUMNS]
        return best.dropna(subset="method").filter(columns)


def _get_event_scores(store: Store) -> Array:
    """Return each series' highest event score from stored columns, without reading its rows."""
    return np.asarray(np.fmax(store.column(POINTS, "top_event_score"), get_silence(store).score))


def _select_top_series(store: Store, *scores: Array) -> list[str]:
    """Return the names of the series with the highest `scores`; later ones break ties."""
    sort_keys = [-column for column in reversed(scores)]
    return list(store.plan("series")[np.lexsort(sort_keys)[:_MAX_ROWS]])


def _render_table(table: pd.DataFrame) -> str:
    table = table.dropna(axis="columns", how="all")
    cells = table.map(lambda value: f"{value:.6g}" if isinstance(value, float) else value)
    return str(cells.astype(object).where(table.notna(), "").to_html(index=False, border=0))
