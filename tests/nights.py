"""A simulated fleet whose exports change each night, with the rows that a store must then hold."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-01-01")
LAYOUTS = ("file per host", "newest first", "dated rolling exports", "daily files")


class Fleet:
    """Writes one night's files per call of `advance`.

    `expected` has, by host, the latest value at each time that was ever in a readable export. It
    is kept by a plain dictionary update, independently of the merge under test.
    """

    def __init__(self, directory, layout, seed, host_count=3, rows_per_day=24):
        self.directory, self.layout = Path(directory), layout
        self.options = {"id": "host"} if layout in LAYOUTS[2:] else {}
        self.expected, self._readings, self._late_rows, self._paths = {}, {}, {}, {}
        self._rng, self._rows_per_day = np.random.default_rng(seed), rows_per_day
        self._day = 0
        self.directory.mkdir(exist_ok=True)
        self.add_hosts(host_count)

    def add_hosts(self, count):
        for index in range(len(self.expected), len(self.expected) + count):
            host = f"host{index}"
            self.expected[host], self._readings[host], self._late_rows[host] = {}, {}, []
            self._paths[host] = self.directory / f"{host}.csv"

    def advance(self):
        for _ in range(1 if self._day else 3):
            self._day += 1
            for host in self._readings:
                self._record_day(host)
            if self.layout == "daily files":
                self._write_daily_files()
        if self.layout == "dated rolling exports":
            self._write_rolling_export()
        elif self.layout != "daily files":
            for host in self._readings:
                self._write_host_file(host, may_fail=bool(self.expected[host]))

    def get_expected_series(self):
        return {host: self._to_series(rows) for host, rows in self.expected.items()}

    def _is_drawn(self, probability):
        return self._rng.random() < probability

    def _draw_value(self):
        return round(self._rng.normal(50, 5), 3)

    def _record_day(self, host):
        readings, end = self._readings[host], self._day * self._rows_per_day
        if readings and self._is_drawn(0.4):  # a correction
            readings[int(self._rng.choice(list(readings)[-10:-1]))] = self._draw_value()
        rows = [*self._late_rows[host], *range(end - self._rows_per_day + 1, end + 1)]
        self._late_rows[host] = [rows.pop(-5)] if self._is_drawn(0.4) else []
        readings |= {row: self._draw_value() for row in rows}

    def _select(self, host, first_day, last_day):
        """The rows from one midnight to another, both included."""
        first, last = first_day * self._rows_per_day, last_day * self._rows_per_day
        return {row: value for row, value in self._readings[host].items() if first <= row <= last}

    def _to_series(self, rows):
        rows = dict(sorted(rows.items()))
        times = START + np.array(list(rows)) * (pd.Timedelta(days=1) / self._rows_per_day)
        return pd.Series(list(rows.values()), pd.DatetimeIndex(times, name="time"), name="load")

    def _write_host_file(self, host, may_fail):
        path = self._paths[host]
        path.unlink(missing_ok=True)
        if may_fail and self._is_drawn(0.15):
            path = path.parent / "moved" / path.name
        elif may_fail and self._is_drawn(0.15):
            path = path.with_name(f"renamed_{path.name}")
        elif may_fail and self._is_drawn(0.1):
            path = path.with_name(f"{path.name.removesuffix('.gz')}.gz")
        path.parent.mkdir(exist_ok=True)
        self._paths[host] = path
        if may_fail and host != "host0" and path.suffix == ".csv" and self._is_drawn(0.15):
            path.write_bytes(b"\0\1\2" * 50)
            return
        rows = self._select(host, self._day - self._rng.choice([3, 4, 100]), self._day)
        if self._is_drawn(0.3):  # the last line is half written
            rows[max(rows)] = rows[max(rows)] // 10
        self.expected[host] |= rows
        self._to_series(rows).iloc[:: -1 if self.layout == "newest first" else 1].to_csv(path)

    def _write_table(self, path, first_day, last_day):
        tables = []
        for host, expected in self.expected.items():
            expected.update(rows := self._select(host, first_day, last_day))
            tables.append(self._to_series(rows).reset_index().assign(host=host))
        pd.concat(tables).to_csv(path, index=False)

    def _get_path(self, day):
        return self.directory / f"export-{START + pd.Timedelta(days=day):%Y-%m-%d}.csv"

    def _write_rolling_export(self):
        self._rotate_files(kept_count=self._rng.choice([0, 1, 5]))
        self._write_table(path := self._get_path(self._day), self._day - 3, self._day)
        (link := self.directory / "latest.csv").unlink(missing_ok=True)
        link.symlink_to(path.name)

    def _write_daily_files(self):
        self._rotate_files(kept_count=self._rng.choice([2, 3, 100]))
        for day in range(max(self._day - 1, 1), self._day + 1):  # yesterday's gets its late rows
            self._get_path(day).with_suffix(".csv.gz").unlink(missing_ok=True)
            self._write_table(self._get_path(day), day - 1, day)

    def _rotate_files(self, kept_count):
        for age, path in enumerate(sorted(self.directory.glob("export-*"), reverse=True)):
            if age >= kept_count:
                path.unlink()
            elif path.suffix == ".csv" and self._is_drawn(0.5):
                path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes()))
                path.unlink()
