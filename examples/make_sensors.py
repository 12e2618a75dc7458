"""Write sensors.csv: twenty days of made-up hourly readings, with known spikes."""

from pathlib import Path

import numpy as np
import pandas as pd

HOURS = 480


def sensors() -> pd.DataFrame:
    rng = np.random.default_rng(7)
    hour = np.arange(HOURS)
    pump_on = (hour // 60) % 2 == 1

    pressure = np.where(pump_on, 5.0, 2.0) + rng.normal(0, 0.1, HOURS)
    pressure[[95, 262, 391]] = 6.9, 3.5, 0.6  # the second lies between the two regimes

    flow = np.where(pump_on, 42.0, 12.0) + rng.normal(0, 1.2, HOURS)
    flow[[140, 333]] = 27.0, 61.0
    flow[200:224] = np.nan  # a day without readings

    daily = 4 * np.sin(2 * np.pi * hour / 24)
    temperature = 14 + hour / 60 + daily + rng.normal(0, 0.2, HOURS)
    temperature[[114, 294]] += 2.5, -2.5  # inside the range: they show once detrended

    voltage = rng.normal(230, 0.8, HOURS)  # clean

    columns = {"pressure": pressure, "flow": flow, "temperature": temperature, "voltage": voltage}
    time = pd.date_range("2025-03-01", periods=HOURS, freq="h", name="time")
    return pd.DataFrame(columns, index=time).round(3)


if __name__ == "__main__":
    sensors().to_csv(Path(__file__).with_name("sensors.csv"))
