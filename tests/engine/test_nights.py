"""Random nights of changing exports give the store of one run on the merged rows."""

import pandas as pd
import pytest

import sweepengine as se
from tests.nights import LAYOUTS, Fleet
from tests.samples import small_grids

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.service) for seed in range(1, 10))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_store_follows_its_input_through_random_nights(layout, seed, tmp_path):
    fleet, store = Fleet(tmp_path / "exports", layout, seed), tmp_path / "run.zarr"
    row_step = -1 if layout == "newest first" else 1
    stored_row_count = None
    for _ in range(8):
        fleet.advance()
        result = se.sweep(fleet.directory, small_grids(), store=store, **fleet.options)
        expected = {host: rows[::row_step] for host, rows in fleet.get_expected_series().items()}
        assert (result.series, result.summary.kept) == (list(expected), [])
        for host, rows in expected.items():
            points = result.points(host)
            assert dict(zip(points.time, points.value, strict=True)) == rows.to_dict()
            assert points.time.tolist() == rows.index.tolist()
        row_count = sum(map(len, expected.values()))
        assert result.summary.added_row_count == row_count - (stored_row_count or row_count)
        stored_row_count = row_count

    fresh = se.sweep(expected, small_grids())
    for query in (se.Result.best, se.Result.events, se.Result.outliers):
        actual, reference = query(result), query(fresh).drop(columns="first_seen", errors="ignore")
        pd.testing.assert_frame_equal(actual[reference.columns], reference, check_dtype=False)
    rerun = se.sweep(fleet.directory, small_grids(), store=store, **fleet.options)
    assert rerun.summary.n_swept == 0
    assert se.verify(store).series == []
