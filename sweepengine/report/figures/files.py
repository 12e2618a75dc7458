"""Saving figures without pyplot, so that no window opens and no figure stays registered."""

from collections.abc import Callable
from pathlib import Path

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from sweepengine.errors import InputError
from sweepengine.query.output.files import created
from sweepengine.report.figures.style import DOTS_PER_INCH
from sweepengine.store.reader import Store

_FORMATS = ("png", "svg", "pdf")
_SIZE = (8.0, 4.5)  # inches


def save_figure(draw: Callable[..., Axes], path: str, store: Store) -> None:
    """Write what `draw(ax=...)` draws, in the format that the path's suffix names."""
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in _FORMATS:
        raise InputError(f"Cannot tell the format of {path}; end it in .{', .'.join(_FORMATS)}.")
    figure = Figure(_SIZE, layout="constrained")
    draw(ax=figure.add_subplot())
    with created(path, store) as file:
        figure.savefig(file, dpi=DOTS_PER_INCH, format=format)
