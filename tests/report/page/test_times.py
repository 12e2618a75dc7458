import numpy as np
import pandas as pd
import pytest

from sweepengine.report.page.times import convert_to_page
from sweepengine.report.time_axis import ChartAxis


@pytest.mark.parametrize("zone", ["Europe/Oslo", "Australia/Lord_Howe", "UTC"])
@pytest.mark.parametrize("interval", ["7s", "37min", "9D"])
def test_dates_are_on_the_wall_clock_when_the_clocks_change(zone, interval):
    dates = pd.date_range("2024-03-30 23:00", periods=9000, freq=interval, tz="UTC")
    coordinates = dates.tz_localize(None).to_numpy()
    expected = dates.tz_convert(zone).tz_localize(None).as_unit("ms").astype(np.int64)
    assert (
        convert_to_page(
            ChartAxis(coordinates, np.arange(len(coordinates)), "", zone), coordinates
        ).tolist()
        == expected.tolist()
    )
