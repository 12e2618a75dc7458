import numpy as np
import pandas as pd
import pytest

import sweepengine as se


def split_sections(result):
    """Return the HTML of each table after the overview, by its title."""
    parts = result._repr_html_().split("<p><b>")[1:]
    return dict(part.split("</b></p>") for part in parts)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    series = {f"host-{index}": rng.uniform(size=400) for index in range(8)}
    series["host-6"][200:240] += 30
    series["<b>x</b>"] = rng.uniform(size=400)
    series["<b>x</b>"][123] = 77.25
    return series | {"constant": np.ones(400)}


def test_the_top_findings_and_winners_are_shown(data):
    sections = split_sections(se.sweep(data, se.KMeansGrid(k=[2, 3]), progress=False))
    assert "<td>host-6</td>" in sections["Strongest events"]
    assert "<td>&lt;b&gt;x&lt;/b&gt;</td>" in sections["Strongest outliers"]
    assert "<td>77.25</td>" in sections["Strongest outliers"]
    assert sections["Winners"].count("<td>kmeans</td>") == 5
    assert "<td>host-6</td>" in sections["Winners"]


def test_a_series_that_stopped_is_among_the_strongest_events(data):
    time = pd.date_range("2025", periods=400, freq="h")
    hosts = {f"host-{index}": pd.Series(data[f"host-{index}"], time) for index in range(6)}
    hosts["stopped"] = pd.Series(data["host-7"], time)[:100]
    sections = split_sections(se.sweep(hosts, [], progress=False))
    assert "<td>stopped</td>" in sections["Strongest events"]


def test_sections_without_rows_are_left_out(data):
    assert "Winners" not in split_sections(se.sweep(data, [], progress=False))
    assert not split_sections(se.sweep(np.ones(50), se.KMeansGrid(k=[2]), progress=False))
