"""The queries of `Result` about cells and their clusters."""

from typing import Any, cast

import numpy as np
import pandas as pd
lazy from sklearn.pipeline import Pipeline

from sweepengine.arrays import Floats, Int32s
from sweepengine.methods.scoring.functions import Function
from sweepengine.methods.scoring.names import AUTO
from sweepengine.query.base import Queries
from sweepengine.query.cells.best import build_best_table
from sweepengine.query.cells.choice import SelectionSpec, check_variant_keywords
from sweepengine.query.cells.clusters import (
    build_cell_pipeline,
    build_k_distance_table,
    build_roles_table,
    build_sizes_table,
    predict_labels,
)
from sweepengine.query.cells.common import build_common_table
from sweepengine.query.cells.listings import (
    build_multi_series_scores_table,
    build_scores_table,
    build_top_table,
)
from sweepengine.query.cells.one_series import Cell, get_best_variant, select_cell
from sweepengine.query.cells.summaries import (
    Summarise,
    build_centroid_columns,
    build_profile_columns,
    build_summary_table,
)
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.provenance import record_arguments
from sweepengine.query.scope import Names, Where, require_methods
from sweepengine.query.stored import StoredSeries
from sweepengine.query.streaming import LazyTable, SeriesTable, SingleFrame, streamable


class CellQueries(Queries):
    @streamable
    def scores(
        self, series: Names = None, method: Names = None, *, where: Where = None, **choice: Any
    ) -> LazyTable:
        """A row per cell in grid order: parameters, criteria, `n_clusters` and `n_noise`.

        `best` marks the winner and its ties. Unless one series is named, or the store has no other,
        the rows of all that are meant follow each other, with a column `series`.
        """
        if not where and self._is_single_series(series):
            return SingleFrame(
                build_scores_table(*self._resolve_choice(cast(str | None, series), method, choice))
            )
        store, positions = self._resolve_many_series(series, where, method=method)
        require_methods(store)
        selection = SelectionSpec.of(store, method, **choice)
        return SeriesTable(
            store, positions, lambda batch: build_multi_series_scores_table(store, batch, selection)
        )

    @record_arguments
    def top(
        self,
        series: str | None = None,
        n: int = 10,
        method: Names = None,
        *,
        distinct: bool = True,
        **choice: Any,
    ) -> pd.DataFrame:
        """The `n` best different clusterings of a series, the best first, each by its best cell.

        `n_cells` and `share` say how much of the grids gives that clustering, or nearly: as many
        clusters, and an adjusted Rand index of 0.9 or more. Where preparations were swept,
        `preparation_share` is the share of them whose own winner is that clustering.

        Parameters
        ----------
        distinct
            False lists the `n` best cells, even if they all give one clustering.
        """
        return build_top_table(*self._resolve_choice(series, method, choice), n, distinct)

    def labels(self, series: str | None = None, method: Names = None, **choice: Any) -> Int32s:
        """One cell's label for each input row: −1 for noise and −2 for a missing value."""
        return self._resolve_cell(series, method, choice).labels()

    @streamable
    def best(
        self,
        method: Names = None,
        criterion: str | Function = AUTO,
        *,
        series: Names = None,
        status: Names = None,
        where: Where = None,
        min_clusters: int | None = None,
        max_clusters: int | None = None,
        max_noise: float | None = None,
        min_size: int | None = None,
        **variant: Any,
    ) -> LazyTable:
        """The best cell of each series.

        Parameters
        ----------
        criterion
            "auto", the clustering that follows the valleys of the points' density; the name of
            another, such as "silhouette"; or a function of the points and the labels.
        min_clusters, max_clusters
            How many clusters a candidate may have. Noise is no cluster.
        max_noise
            The greatest share of the points that a candidate may leave as noise; 0.5 by default.
        min_size
            The fewest points that any of a candidate's clusters may have.
        **variant
            `detrend`, `transform`, `standardize` or `refined`: only the cells with that value.

        Returns
        -------
        DataFrame
            `series`, `method`, the swept preparation settings, the parameters, `eps_input`
            (DBSCAN's `eps` in the units of a series' one feature), `silhouette`, the criterion,
            `n_clusters`, `n_noise`, `structure` (whether the points have clusters: clear, weak or
            none), `status`, `ties` (the cells with that score), `on_edge` (of the grid),
            `estimated` (the silhouette comes from a sample) and `reason`.
        """
        store, positions = self._resolve_many_series(series, where)
        limits = {
            "min_clusters": min_clusters,
            "max_clusters": max_clusters,
            "max_noise": max_noise,
            "min_size": min_size,
        } | check_variant_keywords(variant)
        require_methods(store)
        selection = SelectionSpec.of(store, method, criterion, **limits)
        return SeriesTable(
            store, positions, lambda batch: build_best_table(store, batch, selection, status)
        )

    @record_arguments
    def common_best(
        self,
        series: Names = None,
        method: Names = None,
        criterion: str | Function = AUTO,
        *,
        n: int = 1,
        where: Where = None,
        min_clusters: int | None = None,
        max_clusters: int | None = None,
        max_noise: float | None = None,
        min_size: int | None = None,
        **variant: Any,
    ) -> pd.DataFrame:
        """The `n` configurations that serve these series best.

        They are candidates in the most series (`n_served` of `n_series`), and among those have the
        best mean score. Where grids were derived per series (`same_grid` is false), each series is
        scored at its nearest cell. Refined grids, which no two series share, are left out.
        """
        store, positions = self._resolve_many_series(series, where)
        limits = {
            "min_clusters": min_clusters,
            "max_clusters": max_clusters,
            "max_noise": max_noise,
            "min_size": min_size,
        } | check_variant_keywords(variant)
        require_methods(store)
        return build_common_table(
            store, positions, SelectionSpec.of(store, method, criterion, **limits), n
        )

    def prepared(self, series: str | None = None, **variant: Any) -> Floats:
        """The points as they were clustered: complete rows × features.

        Of several preparations it is the best cell's, unless `detrend`, `transform` or
        `standardize` names another.
        """
        stored_series = self._resolve_one_series(series)
        choice = SelectionSpec.of(stored_series.store, **check_variant_keywords(variant))
        return get_best_variant(stored_series, choice).prepared.points

    def build_estimator(
        self,
        series: str | None = None,
        method: Names = None,
        *,
        sample_count: int | None = None,
        **choice: Any,
    ) -> Pipeline:
        """An unfitted scikit-learn `Pipeline` with the best cell's scaling and parameters.

        It takes rows × features in the input's units, less any trend and without missing values.

        Parameters
        ----------
        sample_count
            The number of rows that it will be fitted to; by default the series' complete rows.
            `min_samples` and `min_cluster_size` are scaled in proportion.
        """
        return build_cell_pipeline(self._resolve_cell(series, method, choice), sample_count)

    @record_arguments
    def roles(self, series: str | None = None, method: Names = None, **choice: Any) -> pd.DataFrame:
        """Each row's `label` and `role` in a DBSCAN cell: core, border, noise or missing."""
        return build_roles_table(*self._resolve_choice(series, method, choice))

    @record_arguments
    def core_points(
        self, series: str | None = None, method: Names = None, **choice: Any
    ) -> pd.DataFrame:
        """The core points of a DBSCAN cell, with their labels."""
        roles = self.roles(series, method, **choice)
        return roles[roles.pop("role") == "core"].reset_index(drop=True)

    @record_arguments
    def cluster_sizes(
        self, series: str | None = None, method: Names = None, **choice: Any
    ) -> pd.DataFrame:
        """A row per `label` of a cell, noise included: its `size` and its `share` of the points."""
        return build_sizes_table(self._resolve_cell(series, method, choice))

    @streamable
    def centroids(
        self,
        series: Names = None,
        method: Names = None,
        *,
        where: Where = None,
        without_outliers: bool = False,
        rule: str | None = None,
        **options: Any,
    ) -> LazyTable:
        """A row per cluster: `label`, its mean in the input's units less any trend, and `size`.

        Unless one series is named, or the store has no other, the clusters of all that are meant
        follow each other, with a column `series`.

        Parameters
        ----------
        without_outliers
            Refit without the outliers of `rule`. Naming a rule implies this.
        """
        options |= {"method": method, "rule": rule}
        return self._summarize_clusters(
            build_centroid_columns, series, where, without_outliers, options
        )

    @streamable
    def profiles(
        self,
        series: Names = None,
        method: Names = None,
        *,
        where: Where = None,
        without_outliers: bool = False,
        rule: str | None = None,
        **options: Any,
    ) -> LazyTable:
        """A row per cluster and feature, in the input's units less any trend; as for `centroids`.

        The columns are `label`, `feature`, `size`, `median`, `spread` (the interquartile range),
        `q25`, `q75`, `mean`, `std`, and `difference`: how far the cluster's mean lies from that of
        all points, in their standard deviations.
        """
        options |= {"method": method, "rule": rule}
        return self._summarize_clusters(
            build_profile_columns, series, where, without_outliers, options
        )

    @record_arguments
    def k_distances(
        self, series: str | None = None, k: int | None = None, method: Names = None, **variant: Any
    ) -> pd.DataFrame:
        """The k-distance curve in the units of eps: `rank`, `distance`, and `knee` on one row.

        Parameters
        ----------
        k
            Counts the point itself, as `min_samples` does. By default twice the features.
        """
        return build_k_distance_table(
            *self._resolve_choice(series, method, check_variant_keywords(variant)), k
        )

    def predict(
        self,
        series: str | None,
        points: Any,
        method: Names = None,
        *,
        time: Any = None,
        **choice: Any,
    ) -> Int32s:
        """Label new points: −1 for noise, such as one far beyond every cluster, and −2 for a gap.

        DBSCAN goes by the nearest core point within eps, k-means by the nearest centroid, and
        HDBSCAN by the nearest point within its cluster's greatest core distance.

        Parameters
        ----------
        points
            Values, or points × features, in the input's units.
        time
            When each point was measured. Only a detrended series needs it.
        """
        return predict_labels(*self._resolve_choice(series, method, choice), points, time)

    def _summarize_clusters(
        self,
        summarise: Summarise,
        series: Names,
        where: Where,
        refit: bool,
        options: dict[str, Any],
    ) -> LazyTable:
        if is_one := not where and self._is_single_series(series):
            stored_series = self._resolve_one_series(cast(str | None, series))
            store, positions = stored_series.store, np.array([stored_series.position])
        else:
            store, positions = self._resolve_many_series(series, where, method=options["method"])
        require_methods(store)
        rule, refit = Rule.of(store, **options), refit or bool(options["rule"])
        return SeriesTable(
            store,
            positions,
            lambda batch: build_summary_table(summarise, store, batch, rule, refit, is_one),
        )

    def _resolve_choice(
        self, series: str | None, method: Names, choice: dict[str, Any]
    ) -> tuple[StoredSeries, SelectionSpec]:
        stored_series = self._resolve_one_series(series)
        require_methods(stored_series.store)
        return stored_series, SelectionSpec.of(stored_series.store, method, **choice)

    def _resolve_cell(self, series: str | None, method: Names, choice: dict[str, Any]) -> Cell:
        return select_cell(*self._resolve_choice(series, method, choice))
