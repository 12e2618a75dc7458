"""deploy/cron/nightly.sh, with as little of an environment as cron gives it."""

import shutil

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.service


def test_only_a_night_with_an_event_or_a_fault_prints_anything(lab):
    script = shutil.copy(lab.deploy / "cron/nightly.sh", lab.folder)
    (readings := lab.folder / "readings").mkdir()
    time = pd.date_range("2026-01-01", periods=24 * 30, freq="h", name="time")
    load = pd.Series(np.random.default_rng(0).normal(size=len(time)), time, name="load")
    load.iloc[24 * 28 + 12] = 40

    def night(number):
        load[: 24 * number].to_csv(readings / "host.csv")
        done = lab.run("env", "-i", f"PATH={lab.env['PATH']}", "sh", script)
        return done.stdout + done.stderr

    assert night(28) == ""
    assert "spike" in night(29)
    assert night(30) == ""
    (readings / "other.parquet").write_bytes(b"cut short")
    assert "other.parquet" in night(30)
