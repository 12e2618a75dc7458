import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.neighbors import NearestNeighbors

from sweepengine.methods.batch import Batch
from sweepengine.methods.outliers.score import outlier_scores


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def scores_of(values):
    return outlier_scores(Batch.of([np.reshape(values, (len(values), -1))]))


def flagged(values):
    return np.flatnonzero(scores_of(values) > 1).tolist()


def share_with_a_flag(many):
    batch = Batch.of([values.reshape(len(values), -1) for values in many])
    return (outlier_scores(batch).reshape(len(many), -1) > 1).any(axis=1).mean()


@pytest.mark.parametrize("n", [3, 4, 6, 12, 30, 100, 500, 5000])
def test_clean_gaussian_series_seldom_have_a_flag(rng, n):
    assert share_with_a_flag(rng.normal(size=(1500, n))) <= 0.05


def test_one_spike_brings_no_false_alarms_with_it(rng):
    values = rng.normal(size=(2000, 600, 1))
    values[:, 0] = 9
    scores = outlier_scores(Batch.of(list(values))).reshape(len(values), -1)
    assert (scores[:, 1:] > 1).any(axis=1).mean() <= 0.04


@pytest.mark.parametrize("step", [0.25, 0.5, 1, 3])
def test_rounding_leaves_clean_series_clean(rng, step):
    values = rng.normal(size=(400, 500)) / step + rng.random((400, 1))
    assert share_with_a_flag(values.round()) <= 0.05


@pytest.mark.parametrize(("n", "n_features"), [(10, 300), (60, 300), (20, 2), (200, 8)])
@pytest.mark.parametrize("shared", [0, 1, 10])
def test_clean_features_stay_clean_however_correlated(rng, n, n_features, shared):
    many = rng.normal(size=(80, n, n_features)) + shared * rng.normal(size=(80, n, 1))
    assert share_with_a_flag(many) <= 0.075


@pytest.mark.parametrize("n", [200, 2000, 50_000])
def test_one_percent_of_spikes_is_found(rng, n):
    values = rng.normal(size=(100_000 // n, n))
    truth = np.tile(np.arange(n) % 100 == 0, (len(values), 1))
    values[truth] = rng.uniform(4, 10, truth.sum()) * rng.choice([-1, 1], truth.sum())
    found = np.array([scores_of(series) > 1 for series in values])
    assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) >= 0.97


def test_points_between_two_regimes_are_found(rng):
    regimes = rng.normal(size=1000) + rng.choice([-10, 10], 1000)
    assert flagged(np.r_[rng.uniform(-4, 4, 5), regimes]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("n", [100, 1000])
@pytest.mark.parametrize("n_features", [1, 3])
@pytest.mark.parametrize("huge", [50, 1e9])
def test_a_huge_spike_does_not_hide_smaller_ones(rng, n, n_features, huge):
    values = rng.normal(size=(n, n_features))
    values[:3, 0] = [huge, 8, -8]
    assert flagged(values) == [0, 1, 2]


@pytest.mark.parametrize("n", [5, 8, 20])
def test_a_lone_spike_is_found_in_a_short_series(rng, n):
    assert flagged(np.r_[50, rng.normal(size=n - 1)]) == [0]


def test_a_small_group_does_not_hide_itself(rng):
    assert flagged(np.r_[rng.normal(8, 0.2, 30), rng.normal(size=970)]) == list(range(30))


@pytest.mark.parametrize("size", [70, 95, 200])
def test_a_far_minor_regime_is_normal_and_hides_nothing(rng, size):
    values = np.r_[15, rng.normal(1000, 1, size), rng.normal(size=1000 - size)]
    assert flagged(values) == [0]


SHAPES = {
    "lognormal": lambda rng, n: rng.lognormal(size=n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "t3": lambda rng, n: rng.standard_t(3, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "counts": lambda rng, n: rng.poisson(0.05, n),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.05),
    "levels with rounding error": lambda rng, n: np.diff(np.cumsum(rng.poisson(1, n + 1) / 10)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_are_not_flooded_and_a_real_spike_is_found(rng, shape):
    values = SHAPES[shape](rng, 5000).astype(float)
    values[0] = 3 * values.max()
    found = flagged(values)
    assert found[0] == 0
    assert len(found) <= 0.025 * len(values)


@pytest.mark.parametrize("n_features", [1, 2])
def test_rare_departures_from_a_constant_are_all_found(n_features):
    values = np.full((300, n_features), 7.0)
    values[[10, 200], 0] = [7.5, 1e6]
    assert flagged(values) == [10, 200]


@pytest.mark.parametrize("n_features", [1, 2])
def test_one_step_past_the_usual_levels_is_normal_and_many_are_not(n_features):
    values = np.tile([[20.0], [21.0]], (150, n_features))
    values[[10, 200], 0] = [22, 30]
    assert flagged(values) == [200]


@pytest.mark.parametrize("n", [10, 600])
def test_the_odd_series_among_peers_is_the_only_one_flagged(rng, n):
    time = np.arange(1000) / 20
    peers = np.sin(time) * rng.normal(1, 0.1, (n, 1)) + rng.normal(0, 0.3, (n, len(time)))
    peers[4] += np.sin(time + 1) - np.sin(time)
    assert flagged(peers) == [4]


@pytest.mark.parametrize("n_features", [1, 4])
@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e150, 0), (1, 1e12)])
def test_scores_do_not_depend_on_unit_or_offset(rng, n_features, unit, offset):
    values = np.round(rng.standard_t(4, (700, n_features)) * 1024) / 1024
    np.testing.assert_allclose(scores_of(values * unit + offset), scores_of(values), rtol=1e-6)


def test_one_feature_scores_are_proportional_to_core_distances(rng):
    values = rng.normal(size=(400, 1))
    core_distances = NearestNeighbors(n_neighbors=43).fit(values).kneighbors(values)[0][:, -1]
    assert np.ptp(scores_of(values) / core_distances) < 1e-12


@given(st.data(), st.integers(1, 3))
def test_scores_are_storable_and_ignore_the_rest_of_the_batch(data, n_features):
    numbers = st.sampled_from([0, 0, 0, 1, 2, 0.5, 1e-30, -1e30]) | st.floats(-9, 9, width=32)
    shapes = st.tuples(st.integers(3, 60), st.just(n_features))
    varied = arrays(float, shapes, elements=numbers).filter(lambda x: np.ptp(x, axis=0).any())
    many = data.draw(st.lists(varied, min_size=1, max_size=3))
    scores = outlier_scores(Batch.of(many))
    assert np.isfinite(scores.astype(np.float32)).all()
    assert (scores >= 0).all()
    np.testing.assert_array_equal(scores, np.concatenate([scores_of(values) for values in many]))


@given(st.lists(st.integers(-30, 30), min_size=3, max_size=80).filter(np.ptp), st.randoms())
def test_one_feature_scores_follow_their_points(values, random):
    order = random.sample(range(len(values)), len(values))
    np.testing.assert_array_equal(scores_of(np.take(values, order)), scores_of(values)[order])
