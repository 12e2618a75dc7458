"""A Matplotlib date locator and formatter whose ticks have an unambiguous month and year."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Any

import numpy as np
from matplotlib import dates as _dates
from matplotlib.ticker import Formatter

dates: Any = _dates  # the module has no type annotations


class SpacedDateLocator(dates.AutoDateLocator):  # type: ignore[misc]
    """Drops the ticks whose labels would touch.

    Day ticks restart in each month, so the 29th or 31st may overlap the 1st.
    """

    def __call__(self) -> Sequence[float]:
        ticks = np.asarray(super().__call__())
        if len(ticks) < 3:
            return list(ticks)
        gaps = np.diff(ticks)
        # Matplotlib assumes labels three font heights wide; "28 Feb" takes four.
        max_tick_count = max(0.75 * self.axis.get_tick_space(), 1)
        stride = int(
            np.ceil(np.ptp(self.axis.get_view_interval()) / np.median(gaps) / max_tick_count)
        )
        return list(ticks[np.append(gaps > 0.8 * np.median(gaps), True)][::stride])


class TwoLineDateFormatter(Formatter):
    """The day or time, with the rest of the date below the first tick and wherever it changes."""

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{dates.num2date(x, self._zone):%Y-%m-%d %H:%M:%S}"

    def format_ticks(self, values: list[float]) -> list[str]:
        times: list[datetime] = [dates.num2date(value, self._zone) for value in values]
        view_start = min(self.axis.get_view_interval())  # type: ignore[union-attr]
        labels, previous_context = [], ""
        for value, time in zip(values, times, strict=True):
            label, context = _split_label(time, times)
            labels.append(label if context == previous_context else f"{label}\n{context}")
            previous_context = context if value >= view_start else previous_context
        return labels


def _split_label(time: datetime, ticks: list[datetime]) -> tuple[str, str]:
    """Format `time` as the units that vary between `ticks`, and the larger units."""
    day, year = f"{time.day} {time:%b}", str(time.year)
    if any(tick.microsecond for tick in ticks):
        return f"{time:%M:%S.%f}"[:-3], f"{day} {year} {time:%H}h"
    if any(tick.second for tick in ticks):
        return f"{time:%H:%M:%S}", f"{day} {year}"
    if any(tick.hour or tick.minute for tick in ticks):
        return f"{time:%H:%M}", f"{day} {year}"
    if any(tick.day > 1 for tick in ticks):
        return day, year
    return (f"{time:%b}", year) if any(tick.month > 1 for tick in ticks) else (year, "")
