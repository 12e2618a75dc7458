import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import roc_auc_score

from benchmarks import peers, tables
from benchmarks.tables import CLEAN, FAULTS, f1, planted
from sweepengine.methods.outliers.table_score import table_scores


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def flagged(table):
    return np.flatnonzero(table_scores(table) > 1).tolist()


@pytest.mark.parametrize("kind", [kind for kind in CLEAN if "Student" not in kind])
def test_clean_tables_seldom_have_a_flag(rng, kind):
    shapes = [(100, 2), (300, 4), (200, 32)] * 12
    assert sum(bool(flagged(CLEAN[kind](rng, *shape))) for shape in shapes) <= 3


@pytest.mark.parametrize("kind", FAULTS)
@pytest.mark.parametrize("shape", [(300, 4), (500, 32)])
def test_planted_faults_are_found(rng, kind, shape):
    assert np.mean([f1(*planted(rng, kind, *shape)) for _ in range(5)]) >= 0.8


def test_a_row_without_values_has_no_score(rng):
    table = rng.normal(size=(50, 3))
    table[3], table[4, 0] = np.nan, np.nan
    assert np.flatnonzero(np.isnan(table_scores(table))).tolist() == [3]


def test_float_rounding_is_no_outlier(rng):
    table = np.column_stack([rng.normal(size=200), np.full(200, 0.3)])
    table[7, 1] = 0.1 + 0.2
    assert flagged(table) == []


def test_glitches_in_a_flat_column_are_found_and_the_amounts_of_a_sparse_one_are_not(rng):
    table = np.column_stack([rng.normal(size=1000), np.full(1000, 5.0)])
    table[:30, 1] += rng.uniform(1, 15, 30)
    assert flagged(table) == list(range(30))
    assert flagged(table - [0, 5]) == []


def test_lone_rows_between_two_clusters_are_found(rng):
    table = rng.normal(size=(1000, 2)) + rng.choice([-10, 10], (1000, 1))
    table[:2] = (0, 0), (3, -3)
    assert flagged(table) == [0, 1]


@pytest.mark.parametrize("noise", [0, 0.03])
def test_features_that_nearly_coincide_stay_clean(rng, noise):
    many = rng.normal(size=(40, 300, 1)) + rng.normal(0, noise, (40, 300, 4))
    assert sum(bool(flagged(table)) for table in many) <= 3


def test_a_small_far_cluster_is_no_outlier(rng):
    table = rng.normal(size=(1000, 3))
    table[:80] += 30
    assert flagged(table) == []


def test_new_rows_are_judged_against_the_table_and_do_not_hide_each_other(rng):
    table, new = rng.normal(size=(300, 1)) + rng.normal(0, 0.1, (300, 3)), np.zeros((402, 3))
    new[1, 0], new[2:, :2] = np.nan, (1.5, -1.5)
    assert np.flatnonzero(table_scores(table, new) <= 1).tolist() == [0, 1]


def test_a_wide_table_of_columns_with_minor_modes_is_not_flooded(rng):
    table = rng.normal(size=(300, 100)) + rng.normal(12, 1, (300, 100)) * (
        rng.random((300, 100)) < 0.01
    )
    assert len(flagged(table)) < 10


def test_the_ranking_sets_apart_lone_rows_and_a_large_odd_group(rng):
    angles = rng.uniform(0, 2 * np.pi, 3000)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.01, (3000, 2))
    ring[0] *= 0.75
    assert table_scores(ring).argmax() == 0
    table = rng.normal(size=(1000, 8))
    table[:50] = rng.normal(2.5, 0.7, (50, 8))
    assert roc_auc_score(np.arange(1000) < 50, table_scores(table)) > 0.9


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e150, 0), (1, 1e9)])
def test_scores_do_not_depend_on_a_unit_or_offset(rng, unit, offset):
    table = np.round(rng.standard_t(4, (300, 3)) * 1024) / 1024
    moved = table * [unit, 1, 1] + [offset, 0, 0]
    np.testing.assert_allclose(table_scores(moved), table_scores(table), rtol=1e-4)


@pytest.mark.parametrize("draw", ["normal", "poisson"])
def test_scores_follow_their_rows(rng, draw):
    table, order = getattr(rng, draw)(2, size=(5000, 3)).astype(float), rng.permutation(5000)
    np.testing.assert_allclose(table_scores(table[order]), table_scores(table)[order], rtol=1e-6)


NUMBERS = st.sampled_from([0, 0, 1, 2, 1e-30, -1e30, np.nan]) | st.floats(-9, 9, width=32)


@given(arrays(float, st.tuples(st.integers(1, 60), st.integers(1, 4)), elements=NUMBERS))
def test_every_row_with_a_value_has_a_storable_score(table):
    scores = table_scores(table)[~np.isnan(table).all(axis=1)]
    assert np.isfinite(scores.astype(np.float32)).all()
    assert (scores >= 0).all()


@pytest.mark.parametrize(
    ("command", "words"),
    [(tables.main, ["--tables", "1", "--longest", "5000"]), (peers.main, ["--fleets", "1"])],
)
def test_the_benchmarks_run(command, words, monkeypatch):
    monkeypatch.setattr(tables, "SHAPES", [(30, 4)])
    monkeypatch.setattr(peers, "FLEETS", {"small": (40, 96, 96, "")})
    done = CliRunner().invoke(command, words, catch_exceptions=False)
    assert done.exit_code == 0 and "|" in done.output
