"""What a user says about finding outliers and events."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweepengine.methods.grid import Cost, validate_axis_values

_SHORTEST_WINDOW = 2


@dataclass(frozen=True)
class Detection:
    windows: tuple[int, ...] | None = None  # None derives them from each series

    @classmethod
    def checked(cls, windows: int | Sequence[int] | None = None) -> Detection:
        if isinstance(windows, list | tuple) and not windows:
            return cls(())
        lengths = validate_axis_values("windows", windows, min_integer=_SHORTEST_WINDOW)
        return cls(None if lengths is None else tuple(sorted(set(map(int, lengths)))))

    def cost(self, n_points: int, n_features: int) -> Cost:
        """A rough forecast for one series."""
        per_value = 2e-7 if self.windows == () else min(5e-7 + 3e-10 * n_points, 4e-6)
        return Cost(1e-5 + per_value * n_points * n_features, (200.0 + 130 * n_features) * n_points)
