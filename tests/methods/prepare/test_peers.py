import numpy as np
import pytest

from sweepengine.errors import InputError
from sweepengine.methods.prepare.peers import convert_series_to_points
from sweepengine.series import Series

STEPS = np.arange(6)
TABLE = np.arange(24.0).reshape(4, 6) ** 2


def make_hosts(table=TABLE, time=None):
    return [Series(f"host{i}", row[:, None], time) for i, row in enumerate(table)]


def test_series_without_time_are_aligned_by_position():
    peers = convert_series_to_points(make_hosts(), "fleet")
    np.testing.assert_array_equal(peers.values, TABLE)
    assert (peers.name, peers.about.row_names[3], peers.about.features[5]) == (
        "fleet",
        "host3",
        "5",
    )


def test_dates_align_in_any_row_order_and_unit():
    days = np.datetime64("2024-03-01") + STEPS
    backwards = Series("late", TABLE[3, ::-1, None], days[::-1].astype("M8[ns]"))
    peers = convert_series_to_points([*make_hosts(TABLE[:3], days), backwards])
    np.testing.assert_array_equal(peers.values, TABLE)
    assert peers.about.features[0] == "2024-03-01"


def test_times_that_differ_by_rounding_are_the_same():
    series = [*make_hosts(TABLE[:2], STEPS * 0.1), *make_hosts(TABLE[2:], STEPS / 10)]
    np.testing.assert_array_equal(convert_series_to_points(series).values, TABLE)


def test_a_step_that_few_series_have_is_left_out():
    longer = Series("longer", np.append(TABLE[3], 9.0)[:, None], np.arange(7))
    np.testing.assert_array_equal(
        convert_series_to_points([*make_hosts(TABLE[:3], STEPS), longer]).values, TABLE
    )


@pytest.mark.parametrize(
    "unusable",
    [
        Series("empty", np.empty((0, 1))),
        Series("text", np.empty((0, 1)), not_numeric="it holds words"),
        Series("infinite", np.full((6, 1), np.inf), STEPS),
        Series("sparse", np.where(STEPS < 2, 1.0, np.nan)[:, None], STEPS),
        Series("short", np.ones((2, 1)), STEPS[:2]),
    ],
)
def test_an_unusable_series_is_a_row_of_nan(unusable):
    values = convert_series_to_points([unusable, *make_hosts(time=STEPS)]).values
    np.testing.assert_array_equal(values, np.vstack([np.full(6, np.nan), TABLE]))


@pytest.mark.parametrize("gap", [np.s_[::3], np.s_[200:500], np.s_[:300]])
def test_filled_series_lie_as_far_from_their_peers_as_complete_ones(gap):
    rng = np.random.default_rng(0)
    table = 20 * np.sin(np.arange(1000) / 4) + rng.normal(size=(40, 1000))
    table[1] += 5
    holed = table.copy()
    holed[:2, gap] = np.nan
    filled = convert_series_to_points(make_hosts(holed)).values
    np.testing.assert_array_equal(filled[~np.isnan(holed)], table[~np.isnan(holed)])
    distances = [
        np.linalg.norm(rows[:2] - table[2:].mean(axis=0), axis=1) for rows in (filled, table)
    ]
    np.testing.assert_allclose(*distances, rtol=0.06)


@pytest.mark.parametrize(
    ("series", "message"),
    [
        (make_hosts()[:2], "at least 3 series"),
        ([*make_hosts(), Series("odd", np.ones((5, 1)))], "lengths differ: 'odd' has 5"),
        ([*make_hosts(), Series("odd", np.ones((6, 2)))], "'odd' has 2 features"),
        (
            [*make_hosts(time=STEPS), Series("odd", np.ones((6, 1)), STEPS // 2)],
            "'odd' has repeated",
        ),
        (
            [*make_hosts(time=STEPS), Series("odd", np.ones((6, 1)), STEPS + 5)],
            "overlap: 'odd' shares 1",
        ),
        ([Series(str(i), np.ones((6, 1)), STEPS + 9 * i) for i in range(3)], "hardly overlap"),
        (
            [*make_hosts(time=STEPS), Series("odd", np.ones((6, 1)), STEPS.astype("M8[D]"))],
            "has dates",
        ),
    ],
)
def test_series_that_cannot_be_aligned_are_refused_with_the_reason(series, message):
    with pytest.raises(InputError, match=message):
        convert_series_to_points(series)


@pytest.mark.parametrize(("offset", "jitter"), [(0, 5), (20, 0), (25, 3), (60, 0)])
def test_times_that_differ_by_seconds_are_aligned(offset, jitter):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(12, 200))
    seconds = 300 * np.arange(200) + rng.integers(0, offset + 1, (12, 1))
    seconds = seconds + rng.integers(-jitter, jitter + 1, table.shape)
    times = np.datetime64("2024-03-01T00:00:00") + seconds
    series = [Series(str(i), table[i, :, None], times[i]) for i in range(12)]
    np.testing.assert_array_equal(convert_series_to_points(series).values, table)
