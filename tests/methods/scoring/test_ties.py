"""The tie-break of `auto`, against SciPy's distance transform and through every query."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import distance_transform_cdt

import sweepengine as se
from sweepengine.methods.scoring.ties import select_interior_cells

PARAMETERS = ["eps", "min_samples"]


def compute_depths(is_tied):
    """The city-block distance of each cell to an untied one or to the outside of the grid."""
    squeezed = is_tied.squeeze()
    depths = distance_transform_cdt(np.pad(squeezed, 1), "taxicab")
    return depths[(slice(1, -1),) * squeezed.ndim].ravel()


@given(st.lists(st.integers(1, 9), max_size=2), st.integers(0, 1000), st.booleans())
def test_the_selected_cell_is_the_deepest_allowed_one(other_sizes, seed, is_restricted):
    rng, shape = np.random.default_rng(seed), (*other_sizes, 8)
    keys = (rng.random((3, np.prod(shape))) < 0.05).astype(int)
    cells = rng.integers(keys.shape[1], size=3)
    is_allowed = rng.random(keys.shape) < (0.3 if is_restricted else 1)
    is_allowed[range(3), cells] = True
    selected = select_interior_cells(keys, cells, shape, is_allowed if is_restricted else None)
    for row, cell, allowed, actual in zip(keys, cells, is_allowed, selected, strict=True):
        depths = compute_depths((row == row[cell]).reshape(shape)) * allowed
        deepest = np.flatnonzero(depths == depths.max())
        assert actual == deepest[(len(deepest) - 1) // 2]


def test_a_series_without_a_winner_keeps_none():
    assert select_interior_cells(np.zeros((2, 5)), [-1, 0], [5]).tolist() == [-1, 2]


@pytest.fixture(scope="module", params=["all", "best"])
def result(request):
    rng = np.random.default_rng(0)
    values = rng.normal(20 * rng.integers(2, size=600))
    return se.sweep(values, se.DBSCANGrid(), windows=(), progress=False, keep_labels=request.param)


def test_auto_reports_the_deepest_tied_cell(result):
    scores, best = result.scores(), result.best().iloc[0]
    depths = compute_depths(scores.best.to_numpy().reshape(50, 50))
    is_winner = (scores.eps == best.eps) & (scores.min_samples == best.min_samples)
    assert depths[is_winner].tolist() == [depths.max()]
    assert depths.max() > 5


def test_every_query_reports_the_same_cell(result):
    tables = [result.best(max_clusters=9), result.top(n=1), result.top(n=1, distinct=False)]
    for table in tables:
        assert table[PARAMETERS].values.tolist() == result.best()[PARAMETERS].values.tolist()


def test_a_fixed_parameter_leaves_the_other_inside_its_ties(result):
    scores = result.scores().query("best and min_samples == 8")
    assert scores.eps.min() < result.top(n=1, min_samples=8).eps[0] < scores.eps.max()


def test_named_criteria_report_the_first_tied_cell(result):
    first = result.scores(criterion="silhouette").query("best").iloc[0]
    best = result.best(criterion="silhouette").iloc[0]
    assert best.ties > 1
    assert best[PARAMETERS].tolist() == first[PARAMETERS].tolist()
