from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import sweepengine as se
from sweepengine.store.present import compute_present, find_regular_end

HOUR, DAY = 3600.0, 86_400.0
TIMES = np.arange(500) * HOUR
END = TIMES[-1]


@pytest.mark.parametrize(
    ("extra_times", "now", "expected"),
    [
        ([], END, END),
        ([END + 2 * DAY], END + 900 * DAY, END),
        ([END + 2 * DAY, END + 400 * DAY, np.nan], END + 900 * DAY, END),
        (END + 400 * DAY + TIMES[:48], END, END),  # a clock that was wrong for two days
        (END + 30 * DAY + TIMES[:48], END + 900 * DAY, END + 30 * DAY + TIMES[47]),  # it resumed
        ([], -900 * DAY, END),  # a projection
        ([], END / 2, END),
    ],
)
def test_only_detached_rows_are_disregarded(extra_times, now, expected):
    times = np.random.default_rng(0).permutation(np.append(TIMES, extra_times))
    assert find_regular_end(times, now) == expected


def test_a_series_wholly_in_the_future_counts_only_if_there_is_no_other():
    series = [TIMES + 900 * DAY, TIMES, TIMES[:100]]
    last_times = np.array([times[-1] for times in series])
    assert compute_present(last_times, series.__getitem__, END) == END
    assert compute_present(last_times[:1], series.__getitem__, END) == END + 900 * DAY
    assert np.isnan(compute_present(np.array([np.nan]), series.__getitem__, END))


@pytest.mark.parametrize("misdated_hosts", [["b"], ["a", "b"]])
@pytest.mark.parametrize("date", ["2024-03-01", "2099-01-01"])
def test_a_future_row_hides_no_outlier_and_silences_no_series(misdated_hosts, date):
    index = pd.date_range("2024-01-01", periods=300, freq="h")
    random = np.random.default_rng(0)
    data = {host: pd.Series(random.normal(size=300), index) for host in "ab"}
    data["a"].iloc[[100, 290]] = 30
    for host in misdated_hosts:
        data[host][pd.Timestamp(date)] = 0.0
    result = se.sweep(data, [], progress=False)
    for start in ("-1d", timedelta(days=-1)):
        assert result.outliers(start=start).row.tolist() == [290]
    assert set(result.events(kind="gap").series) <= set(misdated_hosts)
    with pytest.raises(se.InputError, match="must be <= 0"):
        result.events(start=timedelta(days=1))
