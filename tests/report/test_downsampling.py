import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sweepengine.report.downsampling import select_extrema
from sweepengine.report.figures.downsampled import draw_band, draw_dots, draw_line

POINT_COUNT = 200_000


@given(st.integers(0, 2**32 - 1), st.integers(1, 10**6))
def test_downsampling_keeps_the_extrema_of_every_bin(seed, time_count):
    rng = np.random.default_rng(seed)
    x, y = np.sort(rng.integers(time_count, size=9000)).astype(float), rng.standard_t(2, 9000)
    y[rng.random(9000) < 0.3] = np.nan
    indices = select_extrema(x, y, 3000)
    kept_x, kept_y = x[indices], y[indices]
    assert len(kept_x) <= 6002
    column = np.ptp(x) / 1400
    for index in rng.choice(np.flatnonzero(~np.isnan(y)), 20):
        neighbors = kept_y[np.abs(kept_x - x[index]) <= column]
        assert np.nanmin(neighbors) <= y[index] <= np.nanmax(neighbors)


def test_a_sparse_interval_beside_a_dense_one_keeps_every_point():
    x = np.append(np.linspace(0, 1, POINT_COUNT), np.arange(2, 100))
    indices = select_extrema(x, np.random.default_rng(0).normal(size=len(x)), 1000)
    assert x[indices][-98:].tolist() == list(range(2, 100))


def test_a_long_line_keeps_its_gap_and_shows_every_point_when_zoomed(ax):
    x, y = np.arange(POINT_COUNT, dtype=float), np.random.default_rng(0).normal(size=POINT_COUNT)
    y[50_000:60_000] = np.nan
    draw_line(ax, x, y)
    kept_x, kept_y = ax.lines[0].get_data()
    assert len(kept_x) <= 6002
    assert np.isnan(kept_y[(kept_x > 51_000) & (kept_x < 59_000)]).all()
    ax.set_xlim(1000, 1100)
    assert np.isin(y[1000:1101], ax.lines[0].get_ydata()).all()


def test_a_long_band_is_downsampled_until_zoomed(ax):
    x, y = np.arange(POINT_COUNT, dtype=float), np.random.default_rng(0).normal(size=POINT_COUNT)
    draw_band(ax, x, y - 3, y + 3)
    vertices = ax.collections[0].get_paths()[0].vertices
    assert len(vertices) < POINT_COUNT / 10
    assert vertices[:, 1].max() == y.max() + 3
    ax.set_xlim(1000, 1100)
    assert np.isin(y[1000:1101] - 3, ax.collections[0].get_paths()[0].vertices[:, 1]).all()


def test_a_point_between_two_gaps_is_marked(ax):
    draw_line(ax, np.arange(6.0), np.array([1, 2, np.nan, 3, np.nan, 4]))
    assert ax.lines[0].get_markevery() == [3, 5]


def test_many_dots_keep_a_lone_one_and_all_return_when_zoomed(ax):
    x, y = np.random.default_rng(0).normal(size=(2, POINT_COUNT))
    x[7], y[7] = 9, -9
    draw_dots(ax, x, y)
    assert len(ax.lines[0].get_xdata()) < POINT_COUNT / 5
    assert [9, -9] in ax.lines[0].get_xydata().tolist()
    ax.set(xlim=(0, 0.03), ylim=(0, 0.03))
    inside = (x > 0) & (x < 0.03) & (y > 0) & (y < 0.03)
    assert inside.any()
    assert np.isin(x[inside], ax.lines[0].get_xdata()).all()
