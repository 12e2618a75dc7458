"""A series' time axis on Matplotlib's axes."""

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from sweepengine.arrays import Array, Floats
from sweepengine.report.time_axis import ChartAxis
lazy from sweepengine.report.figures.dates import SpacedDateLocator, TwoLineDateFormatter, dates


def convert_to_matplotlib(coordinates: Array) -> Floats:
    """Convert dates to Matplotlib's date numbers, and leave floats unchanged."""
    return np.asarray(dates.date2num(coordinates)) if coordinates.dtype.kind == "M" else coordinates


def configure_time_ticks(ax: Axes, axis: ChartAxis) -> None:
    ax.margins(x=0.01)
    if axis.zone:
        zone = pd.Timestamp(0, tz=axis.zone).tzinfo
        ax.xaxis_date(zone)
        ax.xaxis.set_major_locator(SpacedDateLocator(zone, minticks=3, maxticks=9))
        ax.xaxis.set_major_formatter(TwoLineDateFormatter(zone))
