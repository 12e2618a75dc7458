"""A run's progress on standard error."""

import sys
import time
from contextlib import ExitStack
from datetime import timedelta

lazy from rich import console, progress

_BAR_DELAY_SECONDS = 1.5
_BAR_INTERVAL_SECONDS = 0.2
_LINE_INTERVAL_SECONDS, _VERBOSE_LINE_INTERVAL_SECONDS = 30.0, 2.0


class Progress(ExitStack):
    """A bar on a terminal or in a notebook, and periodic lines in a log.

    `verbose` is False for no output, True for more frequent lines, and None for the default.
    """

    def __init__(self, verbose: bool | None) -> None:
        super().__init__()
        self._is_silent = verbose is False or sys.stderr is None  # as under pythonw
        self._has_bar = not self._is_silent and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._bar: progress.Progress | None = None
        line_interval = _VERBOSE_LINE_INTERVAL_SECONDS if verbose else _LINE_INTERVAL_SECONDS
        self._interval = _BAR_INTERVAL_SECONDS if self._has_bar else line_interval
        self._start_time = self._last_advance_time = self._next_output_time = float("inf")
        self._series_count = self._finished_count = 0
        self._total_seconds = self._finished_seconds = self._compilation_seconds = 0.0
        self._missing_kernels: set[str] = set()
        self._pending_kernels: set[str] = set()

    def say(self, message: str) -> None:
        if not self._is_silent:
            print(message, file=sys.stderr, flush=True)

    def start(self, series_count: int, seconds: float) -> None:
        """Begin counting towards `series_count` series, which are forecast to take `seconds`."""
        self._series_count, self._total_seconds = series_count, seconds
        if not self._is_silent:
            self._start_time = self._last_advance_time = time.monotonic()
            delay = _BAR_DELAY_SECONDS if self._has_bar else self._interval
            self._next_output_time = self._start_time + delay

    def record_kernel(self, kernel_name: str, is_pending: bool | None = None) -> None:
        """Count a kernel that was not cached, and record whether the run is waiting for it."""
        if not (self._missing_kernels or self._has_bar):
            self.say("Compiling kernels; later runs reuse them.")
        self._missing_kernels.add(kernel_name)
        if is_pending:
            self._pending_kernels.add(kernel_name)
        elif is_pending is not None:
            self._pending_kernels.discard(kernel_name)

    def advance(self, series_count: int, seconds: float) -> None:
        """Count finished work, which may be none, and show the progress if that is due."""
        now = time.monotonic()
        self._finished_count += series_count
        self._finished_seconds += seconds
        if series_count:
            self._pending_kernels.clear()  # a worker that died has not reported the end
        is_compiling = bool(self._pending_kernels)
        if is_compiling:
            self._compilation_seconds += now - self._last_advance_time
        self._last_advance_time = now
        if now < self._next_output_time or not (is_compiling or self._series_count):
            return
        self._next_output_time = now + self._interval
        elapsed = now - self._start_time
        text = self._describe_compilation(elapsed) if is_compiling else self._describe(elapsed)
        if self._has_bar:
            self._update_bar(text, is_compiling)
        else:
            self.say(text)

    def _describe_compilation(self, elapsed: float) -> str:
        return (
            f"Compiling kernels, which later runs reuse: {len(self._missing_kernels)} so far, "
            f"{timedelta(seconds=round(elapsed))} elapsed"
        )

    def _describe(self, elapsed: float) -> str:
        text = f"{self._finished_count:,} of {self._series_count:,} series"
        if not self._finished_seconds:
            return text
        remaining_ratio = max(0, self._total_seconds / self._finished_seconds - 1)
        remaining = (elapsed - self._compilation_seconds) * remaining_ratio
        return f"{text}, {timedelta(seconds=round(remaining))} left"

    def _update_bar(self, text: str, is_compiling: bool) -> None:
        """The first task is the sweep. The second, the compilation, has no total and pulses."""
        if not self._bar:
            bar = progress.Progress(
                progress.BarColumn(),
                progress.TextColumn("{task.description}"),
                console=console.Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
            )
            for total in (self._total_seconds, None):
                bar.add_task("", total=total, visible=False)
            self._bar = self.enter_context(bar)
        for task_id, is_visible in zip(
            self._bar.task_ids, (not is_compiling, is_compiling), strict=True
        ):
            self._bar.update(
                task_id, completed=self._finished_seconds, description=text, visible=is_visible
            )
        self._bar.refresh()
