"""The nightly job: the same call, on series that have more rows each time."""

import numpy as np
import pytest

import sweepengine as se
from tests.samples import Halves, assert_same_results, loaded, noisy_series, small_grids

WHOLE = noisy_series(300, 200)


def first_rows(lengths):
    return {name: WHOLE[name][:length] for name, length in zip(WHOLE, lengths, strict=False)}


def bytes_under(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_only_the_series_that_have_grown_are_swept_again(tmp_path):
    lengths = np.full(300, 40)
    se.sweep(first_rows(lengths), small_grids(), store=tmp_path)
    others = {
        path: path.stat().st_mtime_ns
        for path in tmp_path.glob("*/c.0*")
        if "_part" not in str(path)
    }
    lengths[[256, 270, 299]] += 9
    result = se.sweep(first_rows(lengths), small_grids(), store=tmp_path)
    assert (result.summary.n_swept, result.summary.n_changed) == (3, 3)
    assert_same_results(result, se.sweep(first_rows(lengths), small_grids()))
    touched = {path.parent.name for path, time in others.items() if path.stat().st_mtime_ns != time}
    assert touched == {"length", "digest", "swept_run"}


@pytest.mark.parametrize("nights", [8, pytest.param(100, marks=pytest.mark.service)])
def test_a_store_that_grows_unevenly_has_the_answers_and_the_size_of_a_fresh_one(nights, tmp_path):
    rng, lengths = np.random.default_rng(0), np.full(300, 100)
    for _ in range(nights):
        lengths += rng.random(300) < rng.choice([0.02, 0.3, 1])
        grown = se.sweep(first_rows(lengths), small_grids(), store=tmp_path / "grown")
    fresh = se.sweep(first_rows(lengths), small_grids(), store=tmp_path / "fresh")
    assert_same_results(grown, fresh)
    assert grown.cleaned().equals(fresh.cleaned())
    assert all((grown.labels(name) == fresh.labels(name)).all() for name in list(WHOLE)[::7])
    assert bytes_under(tmp_path / "grown") < 2 * bytes_under(tmp_path / "fresh")
    assert se.verify(tmp_path / "grown").series == []


def test_a_grown_series_gets_every_method_that_it_had(tmp_path):
    se.sweep(first_rows([40, 40]), small_grids(), store=tmp_path)
    grown = se.sweep(first_rows([40, 50]), small_grids()[0], store=tmp_path)
    assert_same_results(grown, se.sweep(first_rows([40, 50]), small_grids()))
    se.sweep(first_rows([40, 50]), se.EstimatorGrid(Halves(), {"pause": [0.0]}), store=tmp_path)
    with pytest.raises(se.StoreError, match="also holds halves"):
        se.sweep(first_rows([40, 60]), small_grids(), store=tmp_path)


def test_values_for_the_last_empty_rows_count_as_growth(tmp_path):
    whole = WHOLE["s0"][:50]
    se.sweep({"a": np.where(np.arange(40) < 36, whole[:40], np.nan)}, small_grids(), store=tmp_path)
    summary = se.sweep({"a": whole}, small_grids(), store=tmp_path).summary
    assert (summary.added_row_count, summary.corrected_row_count) == (10, 4)


def test_the_size_of_a_stores_blocks_changes_no_answer(tmp_path):
    data, large, small = noisy_series(2100, 12), tmp_path / "large", tmp_path / "small"
    grown = data | {name: np.append(data[name], 0.5) for name in list(data)[200::450]}
    for store, runs in ((large, [data, grown]), (small, [noisy_series(1, 12), grown])):
        for one in runs:
            se.sweep(one, store=store, progress=False)
    (large / "dbscan_n_noise/c.9.0.0").unlink()
    (large / "top_score/c.1").unlink()
    assert se.verify(large).repaired == list(data)[512:1024]
    one, other = loaded(large), loaded(small)
    assert [store.attrs["sweepengine"]["block"] for store in (one, other)] == [512, 256]
    answers = [
        k for k in one if "series" in one[k].dims and not k.endswith(("_part", "_start", "_run"))
    ]
    assert one[answers].equals(other[answers])
    assert se.open(large).cleaned().equals(se.open(small).cleaned())
    assert_same_results(se.open(large), se.open(small))
