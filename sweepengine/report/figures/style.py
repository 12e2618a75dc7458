"""Shared figure styles. The palette is Okabe–Ito, and color is never the only encoding."""

import math
from collections.abc import Sequence
from typing import Any

lazy from matplotlib import pyplot
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes

BLUE, ORANGE, VERMILION, GREY, BLACK = "#0072B2", "#E69F00", "#D55E00", "#8C8C8C", "#000000"
MISSING_COLOR = "#E6E6E6"
WIDE_SIZE, SQUARE_SIZE = (10.0, 3.4), (6.0, 4.2)  # inches
DOTS_PER_INCH = 150
_LEGEND_ROW_HEIGHT = 15  # points

_CLUSTER_COLORS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", VERMILION)
_CLUSTER_MARKERS = "os^Dv"
CLUSTER_STYLE_COUNT = len(_CLUSTER_COLORS) * len(_CLUSTER_MARKERS)
_MAX_LABEL_LENGTH = 60
OUTLIER_RING = {"color": VERMILION, "marker": "o", "fillstyle": "none", "markeredgewidth": 1.4}
EVENT_COLORS = {
    "spike": "#C2479B",
    "level": ORANGE,
    "flat": "#009E73",
    "variance": "#8460D6",
    "shape": "#56B4E9",
    "gap": GREY,
}


def get_cluster_style(label: int) -> dict[str, Any]:
    return {
        "color": _CLUSTER_COLORS[label % len(_CLUSTER_COLORS)],
        "marker": _CLUSTER_MARKERS[label % len(_CLUSTER_MARKERS)],
        "markersize": 3.5,
        "markeredgewidth": 0,
    }


def get_or_create_axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is not None:
        return ax
    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def escape_label(text: object, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Make `text` one line of at most `max_length` characters, and disable mathtext in it."""
    label = "".join(character if character.isprintable() else " " for character in str(text))
    if len(label) > max_length:
        label = f"{label[: max_length // 2]}…{label[1 - max_length // 2 :]}"
    return label.replace("$", r"\$")


def decorate_axes(
    ax: Axes, title: str, x_label: str, y_label: str, legend: Sequence[Artist] | None = None
) -> Axes:
    """Set the title and axis labels, and put the legend above the plot, where it hides no data."""
    artists, labels = ax.get_legend_handles_labels()
    handles = list(dict(zip(labels, artists, strict=True)).values()) if legend is None else legend
    column_count = _count_legend_columns(ax, [str(handle.get_label()) for handle in handles])
    row_count = math.ceil(len(handles) / column_count)
    ax.set_title(title, loc="left", fontsize="medium", pad=7 + _LEGEND_ROW_HEIGHT * row_count)
    ax.set(xlabel=escape_label(x_label), ylabel=escape_label(y_label))
    ax.yaxis.get_offset_text().set_horizontalalignment("right")  # "1e8" clears the legend
    ax.spines[["top", "right"]].set_visible(False)
    if handles:
        ax.legend(
            handles=handles,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=column_count,
            frameon=False,
            fontsize="small",
            borderaxespad=0,
            handlelength=1.4,
            handletextpad=0.4,
            columnspacing=1.1,
        )
    return ax


def _count_legend_columns(ax: Axes, labels: list[str]) -> int:
    """Return how many legend columns fit, assuming 16 characters per inch."""
    widths, available_width = (
        [len(label) + 6 for label in labels],
        16 * ax.bbox.width / ax.figure.dpi,
    )
    return max(
        1, len(widths) if sum(widths) <= available_width else int(available_width // max(widths))
    )
