import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot, rc_context
from sklearn.cluster import DBSCAN
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture

import sweepengine as se
from sweepengine import plot


def get_points(ax, label):
    return np.concatenate(
        [line.get_xydata() for line in ax.lines if line.get_label().startswith(label)]
    )


def render_svg(ax):
    text = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(text, format="svg")
    return text.getvalue()


def run_sweep(data, grid=None, **options):
    return se.sweep(data, grid or se.KMeansGrid(k=[2, 3]), progress=False, **options)


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(2)
    offset = np.repeat([0.0, 12.0], 60)[:, None]
    wide = rng.normal(size=(120, 9)) + offset
    wide[5, 8] = 90
    line = np.repeat(rng.normal(size=(120, 1)) + offset, 2, axis=1)
    data = {"plane": rng.normal(size=(120, 2)) + offset, "wide": wide, "line": line}
    mixtures = {"n_components": [2, 3], "covariance_type": ["diag", "tied"], "tol": [0.1, 0.01]}
    grids = [
        se.KMeansGrid(k=[2, 3]),
        se.EstimatorGrid(GaussianMixture(random_state=0), mixtures, name="mixture"),
    ]
    return data, run_sweep(data, grids)


def test_series_rings_the_spikes_on_named_axes(result, ax):
    assert plot.series(result, "level", ax) is ax
    days = dates.date2num(np.datetime64("2024-01-01") + np.array([30, 150]))
    assert get_points(ax, "outlier").tolist() == [[days[0], -25], [days[1], 60]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("day", "depth (m)")


def test_series_draws_the_expected_band(result, ax):
    plot.series(result, "level", ax, sensitivity=0.8)
    points = result.points("level", sensitivity=0.8).dropna(subset="expected")
    (band,) = ax.collections
    y = np.concatenate([path.vertices[:, 1] for path in band.get_paths()])
    limits = points[["lower", "upper"]].clip(-25 - 85, 60 + 85)  # the data's range, to each side
    assert set(y) == set(limits.to_numpy().ravel())
    ax.clear()
    assert not plot.series(result, "level", ax, rule="lof").collections


def test_figures_show_and_accept_the_preparation(ax):
    values = np.exp(np.random.default_rng(0).normal(np.repeat([0, 6], 100), 0.5))
    grid = se.DBSCANGrid(eps=[0.2, 0.3], min_samples=[3, 5])
    result = run_sweep(values, grid, transform=[None, "log"], standardize=False)
    winner = result.best()["transform"].fillna("none")[0]
    for figure in (plot.scores, plot.clusters):
        assert f"transform={winner}" in figure(result, ax=ax).get_title("left")
        for transform in ("none", "log"):
            title = figure(result, ax=ax, transform=transform).get_title("left")
            assert f"transform={transform}" in title
    plot.scores(result, ax=ax, transform="log")
    np.testing.assert_allclose(
        ax.images[-1].get_array().T.ravel(), result.scores(transform="log")["auto"]
    )
    assert plot.k_distances(result, ax=ax, transform="log").get_ylabel() == "k-distance (log scale)"


def test_a_store_without_grids_has_a_series_figure_only(level, ax):
    result = se.sweep(level, [], progress=False)
    assert get_points(plot.series(result, ax=ax), "outlier")[:, 1].tolist() == [-25, 60]
    for figure in (plot.clusters, plot.scores, plot.k_distances):
        with pytest.raises(se.InputError, match="grids"):
            figure(result, ax=ax)


def test_series_shades_an_outage_and_marks_its_peak(ax):
    values = np.random.default_rng(0).normal(20, 1, 1000)
    values[600:700] = 0
    plot.series(run_sweep(pd.Series(values, pd.date_range("2024", periods=1000, freq="h"))), ax=ax)
    (shade,) = ax.patches
    hours = 24 * (
        np.array([0, shade.get_width()]) + shade.get_x() - dates.datestr2num("2024-01-01")
    )
    np.testing.assert_allclose(hours, [600, 699], atol=5)
    assert ax.get_title("left").endswith("1 event")
    assert get_points(ax, "peak")[:, 1].tolist() == [0]


@pytest.mark.parametrize(
    ("start", "end", "labels"),
    [
        ("2024-02-10", "2024-03-12", "13 Feb\n2024|17 Feb|21 Feb|25 Feb|1 Mar|5 Mar|9 Mar"),
        ("2023-12-30 12:00", "2024-01-03 12:00", "31 Dec\n2023|1 Jan\n2024|2 Jan|3 Jan"),
        (
            "2025-01-31 21:10",
            "2025-02-01 01:50",
            "22:00\n31 Jan 2025|23:00|00:00\n1 Feb 2025|01:00",
        ),
    ],
)
def test_dates_are_clear_across_the_end_of_a_month(result, ax, start, end, labels):
    plot.series(result, "level", ax).set_xlim(pd.Timestamp(start), pd.Timestamp(end))
    assert "|".join(text.get_text() for text in ax.get_xticklabels()) == labels


def test_dates_do_not_touch_on_a_narrow_axis(result, ax):
    ax.figure.set_size_inches(2.8, 3)
    plot.series(result, "level", ax).set_xlim(
        pd.Timestamp("2024-02-22"), pd.Timestamp("2024-03-08")
    )
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.get_xticklabels()]
    assert len(boxes) > 1
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


@pytest.mark.parametrize("rule", [{}, {"rule": "distant", "n": 3}, {"rule": "lof"}])
def test_the_scatter_rings_the_outliers_of_any_rule(result, ax, rule):
    plot.clusters(result, "level", ax, **rule)
    expected = result.outliers(series="level", **rule)["value"].tolist()
    assert get_points(ax, "outlier")[:, 1].tolist() == expected


def test_series_follows_the_time_range_and_the_rule(result, ax):
    plot.series(result, "level", ax, start="2024-03-01", rule="distant", n=1)
    assert get_points(ax, "outlier")[:, 1].tolist() == [60]
    assert ax.get_xlim()[0] > dates.date2num(np.datetime64("2024-02-25"))


def test_series_draws_the_trend_in_the_order_of_time(ax):
    rng = np.random.default_rng(0)
    year = rng.permutation(80) + 1900.0
    values = 3 * year + rng.normal(size=80)
    result = run_sweep(pd.DataFrame({"year": year, "v": values}), detrend="linear")
    x, y = get_points(plot.series(result, ax=ax), "trend").T
    assert x.tolist() == sorted(year)
    np.testing.assert_allclose(y, np.polyval(np.polyfit(year, values, 1), x))


@pytest.mark.parametrize(
    ("time", "label"),
    [
        (pd.date_range("2024-03-30", periods=200, freq="h", tz="Europe/Oslo"), "t (Europe/Oslo)"),
        (pd.date_range("2024", periods=200, freq="ns"), "seconds after 2024-01-01"),
        (pd.date_range("2024", periods=200).where(np.arange(200) != 30), "row"),
    ],
)
def test_awkward_times_hide_no_outlier(level, ax, time, label):
    plot.series(run_sweep({"a": pd.Series(level, time.rename("t"))}), ax=ax)
    assert label in render_svg(ax)
    assert len(set(get_points(ax, "outlier")[:, 0])) == 2


def test_of_many_features_the_one_with_the_spike_gets_a_panel(tables, ax):
    data, result = tables
    spiked = result.about("wide").features[8]
    panels = [text.get_text() for text in plot.series(result, "wide", ax).get_yticklabels()]
    assert len(panels) == 6
    assert spiked in panels
    ax.clear()
    plot.series(result, "wide", ax, feature=spiked)
    assert ax.lines[0].get_ydata().tolist() == data["wide"][:, 8].tolist()


def test_a_series_unlike_its_peers_is_named(ax):
    rng = np.random.default_rng(0)
    hosts = {f"h{i}": np.sin(np.arange(40)) + rng.normal(0, 0.05, 40) for i in range(30)}
    plot.series(run_sweep(hosts | {"odd": rng.normal(size=40)}, peers=True), ax=ax)
    assert [text.get_text() for text in ax.texts] == ["odd"]


@pytest.mark.parametrize("figure", [plot.series, plot.clusters, plot.scores, plot.k_distances])
def test_dollars_in_names_are_not_formulas(result, marked_up_name, ax, figure):
    assert "&amp; $x^$" in render_svg(figure(result, marked_up_name, ax))


def test_without_axes_a_new_pyplot_figure_is_made(result):
    figure = plot.series(result, "calm").figure
    assert figure is pyplot.gcf()
    pyplot.close(figure)


def test_clusters_over_time_are_those_of_scikit_learn(result, level, ax):
    plot.clusters(result, "level", ax, eps=0.2, min_samples=5)
    values = level[~np.isnan(level)]
    labels = DBSCAN(eps=0.2 * values.std(), min_samples=5).fit_predict(values[:, None])
    expected = {frozenset(values[labels == label]) for label in set(labels)}
    assert {frozenset(line.get_ydata()) for line in ax.lines[:-1]} == expected
    assert len({(line.get_color(), line.get_marker()) for line in ax.lines[:-1]}) == 3


@pytest.mark.parametrize("name", ["plane", "line"])
def test_two_features_get_hulls_and_centroids(tables, ax, name):
    data, result = tables
    plot.clusters(result, name, ax, k=2)
    halves = np.split(data[name], 2)
    centroids = np.sort(ax.lines[-1].get_xydata(), axis=0)
    np.testing.assert_allclose(centroids, [half.mean(axis=0) for half in halves])
    hulls = sorted((patch.get_xy() for patch in ax.patches), key=np.min)
    for hull, half in zip(hulls, halves, strict=True):
        np.testing.assert_allclose(np.ptp(hull, axis=0), np.ptp(half, axis=0))


def test_more_features_are_drawn_by_principal_components(tables, ax):
    data, result = tables
    plot.clusters(result, "wide", ax, k=2)
    variances = np.linalg.eigvalsh(np.corrcoef(data["wide"].T))[::-1]
    points = np.concatenate([line.get_xydata() for line in ax.lines[:-2]])
    np.testing.assert_allclose(points.var(axis=0), variances[:2])
    assert ax.get_xlabel().startswith(f"PC1, {variances[0] / 9:.0%}")


def test_the_heat_map_has_each_score_and_the_winner(result, level, ax):
    plot.scores(result, "level", ax, criterion="silhouette")
    values = level[~np.isnan(level), None]
    labels = DBSCAN(eps=0.2 * values.std(), min_samples=5).fit_predict(values)
    image = ax.images[0].get_array()
    assert image.shape == (3, 4)
    assert image[1, 1] == pytest.approx(silhouette_score(values, labels))
    assert image.mask[:, 3].all()
    assert get_points(ax, "winner").tolist() == [[1, 0]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("eps (standard deviations)", "min_samples")


def test_the_cells_that_give_the_winners_clusters_are_outlined(result, ax):
    plot.scores(result, "level", ax)
    outline = get_points(ax, "_cells of 1")
    assert np.nanmin(outline, 0).tolist() == [0.5, -0.5]
    assert np.nanmax(outline, 0).tolist() == [2.5, 2.5]
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend[0] == "winner: 2 clusters, 50% of cells"
    assert legend[1].startswith("second: 1 cluster")


def test_the_curve_crosses_out_what_the_constraints_forbid(result, ax):
    plot.scores(result, "level", ax, method="kmeans", min_clusters=4)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["2", "3", "4"]
    assert get_points(ax, "ruled out")[:, 0].tolist() == [0, 1]
    assert get_points(ax, "winner")[:, 0].tolist() == [2]


def test_a_third_parameter_shows_its_best_and_lower_can_be_better(tables, ax):
    result, choice = tables[1], {"method": "mixture", "criterion": "davies_bouldin"}
    plot.scores(result, "plane", ax, **choice)
    table = result.scores("plane", **choice)
    minima = table.groupby([ax.get_ylabel(), ax.get_xlabel()])["davies_bouldin"].min().unstack()
    np.testing.assert_allclose(ax.images[0].get_array(), minima)


def test_a_grid_without_any_score_is_still_drawn(level, ax):
    result = run_sweep(level, se.DBSCANGrid(eps=[50, 60], min_samples=[2, 3]))
    assert "no winner" in render_svg(plot.scores(result, ax=ax, criterion="silhouette"))


def test_k_distances_are_drawn_in_ascending_order(result, level, ax):
    plot.k_distances(result, "level", ax, k=4)
    values = level[~np.isnan(level)]
    fourth = np.sort(np.abs(values - values[:, None]))[:, 3] / values.std()
    np.testing.assert_allclose(ax.lines[0].get_ydata(), np.sort(fourth))
    assert np.isclose(fourth, get_points(ax, "knee")[0, 1]).any()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("flat", {}, "constant"),
        ("level", {"feature": "width"}, "no feature 'width'"),
        ("level", {"start": "2030"}, "no point"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_a_figure_opens(result, name, options, message):
    before = pyplot.get_fignums()
    with pytest.raises(se.InputError, match=message):
        plot.series(result, name, **options)
    assert pyplot.get_fignums() == before
