import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import sweepengine as se
from sweepengine.cli import main
from sweepengine.query.outliers.evaluation import compute_event_scores

TIME = pd.date_range("2024-01-01", periods=900, freq="h", tz="Europe/Berlin")
INCIDENTS = pd.DataFrame(
    {"series": ["007", "007", "total"], "first_row": [300, 700, 500], "last_row": [359, 705, 559]}
)
intervals = st.lists(st.tuples(st.integers(0, 199), st.integers(0, 199)).map(sorted), max_size=4)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    values = np.random.default_rng(0).normal(50, 1, (900, 4))
    values[300:360, 0] = values[500:560, 1] = values[100:160, 2] = 0
    data = pd.DataFrame(values, TIME, ["007", "total", "unlisted", "holed"])
    series = {name: data[name] for name in data} | {"holed": data.holed.drop(TIME[400:480])}
    se.sweep(series, [], store=(path := tmp_path_factory.mktemp("evaluation") / "run.zarr"))
    return str(path)


@given(intervals.filter(len), intervals)
def test_the_scores_equal_a_naive_count(incidents, events):
    def expand(first, last):
        return set(range(max(first, 0), min(last, 199) + 1))

    is_incident = np.isin(np.arange(200), [row for pair in incidents for row in expand(*pair)])
    runs = np.split(rows := np.flatnonzero(is_incident), np.flatnonzero(np.diff(rows) > 1) + 1)
    padded = [expand(run[0] - 10, run[-1] + 10) for run in runs]
    labelled, flagged = set().union(*padded), {row for pair in events for row in expand(*pair)}
    true_count = sum(bool(expand(*pair) & labelled) for pair in events)
    scores = compute_event_scores(is_incident, np.array(events, int).reshape(-1, 2))
    assert scores.recall == np.mean([bool(rows & flagged) for rows in padded])
    expected = (
        min(true_count / len(events), len(flagged & labelled) / len(flagged)) if events else 0
    )
    assert scores.precision == expected
    assert scores[3:] == (len(events) - true_count, len(flagged))


def test_scores_are_means_over_listed_series_and_false_events_cover_all(store):
    result = se.open(store)
    table = result.evaluate_events(INCIDENTS).set_index("sensitivity")
    assert table.loc[1, ["recall", "precision", "false_event_count"]].tolist() == [0.75, 1, 2]
    assert table.f1[1] == pytest.approx((2 / 3 + 1) / 2)
    events = result.events()
    flagged_count = (events.last_row - events.first_row + 1).sum()
    assert table.flagged_fraction[1] == flagged_count / result.status().n_rows.sum()
    assert table.f1[table.best].tolist() == [table.f1.max()]
    subset = result.evaluate_events(INCIDENTS, series="total", sensitivity=1e-9)
    assert subset[["sensitivity", "f1", "best"]].values.tolist() == [[1e-9, 0, False], [1, 1, True]]


def test_an_outage_without_rows_is_matched_by_its_gap_event(store):
    incidents = {"series": ["holed"], "start": ["2024-01-19"], "end": ["2024-01-19"]}
    table = se.open(store).evaluate_events(incidents, series="holed", sensitivity=1)
    assert table.f1.tolist() == [1]


@pytest.mark.parametrize("variant", ["rows", "times", "spreadsheet", "xlsx", "json", "parquet"])
def test_the_command_reads_the_usual_forms_of_a_list(store, tmp_path, variant):
    start, end = (TIME[INCIDENTS[name]] for name in ("first_row", "last_row"))
    timed = pd.DataFrame({"series": INCIDENTS.series, "start": start, "end": end})
    local = timed.assign(start=start.tz_localize(None), end=end.tz_localize(None))
    path = tmp_path / f"list.{variant if variant in ('xlsx', 'json', 'parquet') else 'csv'}"
    if variant == "spreadsheet":
        text = local.rename(columns=str.title).to_csv(
            sep=";", index=False, date_format="%d.%m.%Y %H:%M"
        )
        path.write_text(f"Known incidents;;\n\n{text};;\n# end\n", "utf-16", newline="\r\n")
    elif variant == "xlsx":
        local.to_excel(path, index=False, startrow=2)
    else:
        se.open(store).export(INCIDENTS if variant == "rows" else timed, path)
    command = ["evaluate", store, str(path), "--sensitivity", "0.5,2", "--format", "csv"]
    output = CliRunner().invoke(main, command, catch_exceptions=False).output
    expected = se.open(store).evaluate_events(INCIDENTS, sensitivity=[0.5, 2])
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(output)), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("series,begin,end\n007,1,2", "has the columns 'series', 'begin', 'end'. It needs"),
        ("series,start,end\n", "no entry"),
        ("series,first_row,last_row\n7,1,2", "line 2, names the series '7'"),
        ("series,first_row,last_row\n007,1,900", "numbered 0 to 899"),
        ("series,first_row,last_row\n007,5,2", "first_row <= last_row"),
        ("series,start,end\n007,2024-01-05,", "needs both start and end"),
        ("series,start,end\n007,2024-01-05,soon", "'soon', where a date is expected"),
        ("series,start,end\n007,2024-01-05,2024-01-03", "end before its start"),
        ("series,start,end\n007,2025-01-05,2025-01-06", "outside the times of '007'"),
        ("series,start,end\n007,01/02/2024,03/02/2024", "ambiguous. Write dates as"),
    ],
)
def test_an_invalid_list_is_refused(store, tmp_path, text, message):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(se.InputError, match=message):
        se.open(store).evaluate_events(tmp_path / "list.csv")
