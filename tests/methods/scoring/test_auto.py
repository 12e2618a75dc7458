"""The criterion `auto`, on data with known clusters and on data without any."""

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer, load_wine, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import sweepengine as se
from benchmarks.selection_sets import make_regimes, make_unclustered_points
from sweepengine.methods.scoring.overlap import has_overlapping_groups

RANDOM = np.random.default_rng(11)
BLOBS = make_blobs(300, centers=4, cluster_std=0.6, random_state=0)
LEVELS = RANDOM.integers(0, 3, 500)
LATTICE = 4.5 * np.indices((6, 5)).reshape(2, -1).T


def add_noise_features(labels, n_features):
    points = RANDOM.normal(size=(len(labels), n_features))
    points[:, 0] += 9 * labels
    return points


CLUSTERED = {
    "moons": make_moons(400, noise=0.06, random_state=0),
    "rings": make_circles(500, noise=0.04, factor=0.4, random_state=0),
    "blobs": BLOBS,
    "blobs and an outlier": (np.r_[BLOBS[0], [[40, -30]]], np.r_[BLOBS[1], -1]),
    "30 touching blobs": make_blobs(1800, centers=LATTICE, random_state=0),
    "uneven sizes": make_blobs([600, 60, 25], centers=[[0, 0], [9, 0], [0, 9]], random_state=0),
    "one informative feature": (add_noise_features(LEVELS % 2, 8), LEVELS % 2),
    "a few points": make_blobs(30, 20, centers=3, random_state=0),
    "on and off": (LEVELS % 2 * 1.0, LEVELS % 2),
    "regimes and a far spike": (np.r_[RANDOM.normal(8 * LEVELS), 3000], np.r_[LEVELS, -1]),
    "15 regimes": (RANDOM.normal(10 * (np.arange(900) % 15)).round(), np.arange(900) % 15),
}


def sweep(data, *grids, **settings):
    return se.sweep(data, grids or None, windows=(), progress=False, **settings)


@pytest.fixture(scope="module")
def clustered():
    return sweep({name: points for name, (points, _) in CLUSTERED.items()})


@pytest.mark.parametrize("name", CLUSTERED)
def test_separated_clusters_are_found(clustered, name):
    truth, best = CLUSTERED[name][1], clustered.best(series=name).iloc[0]
    assert (best.n_clusters, best.structure) == (truth.max() + 1, "clear")
    assert adjusted_rand_score(truth, clustered.labels(name)) > 0.9


def test_the_silhouette_still_cuts_the_moons(clustered):
    assert clustered.best(series="moons", criterion="silhouette").n_clusters[0] > 5


def test_k_goes_past_ten_only_where_the_groups_do(clustered):
    assert clustered.scores("blobs", "kmeans").k.tolist() == list(range(2, 11))
    assert clustered.best("kmeans", series="30 touching blobs").k[0] == 30
    with pytest.raises(se.InputError, match="k=30 was not swept"):
        clustered.labels("blobs", k=30)


def test_one_peak_is_one_cluster():
    kinds = ("gaussian", "uniform", "lognormal", "rounded")
    random = np.random.default_rng(0)
    data = {
        f"{k} {n}": make_unclustered_points(random, k, 250, n) for k in kinds for n in range(1, 9)
    }
    best = sweep(data).best()
    assert (best.structure == "none").mean() >= 0.9
    assert (best.n_clusters[best.structure == "none"] == 1).all()


def test_rounded_regimes_with_spikes_are_counted():
    random, counts = np.random.default_rng(0), [2, 3, 4, 5] * 10
    best = sweep(
        {str(index): make_regimes(random, count) for index, count in enumerate(counts)}
    ).best()
    assert (best.n_clusters == counts).mean() >= 0.9


def test_without_structure_a_spike_is_noise_and_a_constraint_still_divides():
    result = sweep(np.r_[np.random.default_rng(0).normal(size=300), 25])
    assert result.labels().tolist() == [0] * 300 + [-1]
    assert result.best(min_clusters=2)[["n_clusters", "structure"]].values.tolist() == [[2, "none"]]


@pytest.mark.parametrize("detrend", [None, "linear"])
def test_rounding_steps_are_not_clusters(detrend):
    random = np.random.default_rng(2)
    steps = random.normal(50, 4, 3000).round()
    filled = np.where(random.random(3000) < 0.05, steps + random.integers(1, 4, 3000) / 4, steps)
    data = {
        "steps": steps,
        "with filled gaps": filled,
        "after arithmetic": np.diff(np.cumsum(steps / 10)),
        "table": random.normal(0, 1.2, (600, 2)).round(),
    }
    assert sweep(data, detrend=detrend).best().n_clusters.tolist() == [1] * 4


def test_the_unit_does_not_matter():
    data = {
        str(unit): BLOBS[0] * unit + level for unit, level in ((1e-150, 0), (1e150, 0), (1, 1e9))
    }
    assert sweep(data, standardize=False).best().n_clusters.tolist() == [4] * 3


def test_scores_do_not_depend_on_the_other_series(clustered):
    for name in ("rings", "on and off"):
        alone = sweep({name: CLUSTERED[name][0]})
        np.testing.assert_array_equal(alone.scores().auto, clustered.scores(name).auto)


def test_keeping_the_best_labels_keeps_both_winners(clustered):
    best_only = sweep({"moons": CLUSTERED["moons"][0]}, keep_labels="best")
    for criterion in ("auto", "silhouette"):
        expected = clustered.labels("moons", criterion=criterion)
        assert best_only.labels(criterion=criterion).tolist() == expected.tolist()
    assert best_only.top(n=1).n_clusters.tolist() == [2]


def test_real_tables_get_their_classes():
    (cancer, diagnosis), (wine, cultivar) = (
        load_breast_cancer(return_X_y=True),
        load_wine(return_X_y=True),
    )
    rng = np.random.default_rng(0)
    ids = rng.uniform(0.84, 0.93, len(cancer)) * 10.0 ** rng.integers(5, 10, len(cancer))
    result = sweep({"cancer": cancer, "cancer with ids": np.c_[ids, cancer], "wine": wine})
    best = result.best().set_index("series")
    assert best.n_clusters.to_dict() == {"cancer": 2, "cancer with ids": 2, "wine": 3}
    assert best.structure.tolist() == ["weak", "weak", "clear"]
    assert adjusted_rand_score(diagnosis, result.labels("cancer")) > 0.6
    assert adjusted_rand_score(diagnosis, result.labels("cancer with ids")) > 0.6
    assert adjusted_rand_score(cultivar, result.labels("wine")) > 0.85


def test_correlated_features_are_not_overlapping_groups():
    rng, kinds = np.random.default_rng(0), ("correlated", "correlated lognormal", "heavy-tailed")
    data = {
        f"{k} {n}": make_unclustered_points(rng, k, 300, n) for k in kinds for n in (4, 6, 10, 30)
    }
    assert (sweep(data).best().n_clusters == 1).mean() >= 0.9


def test_collinear_features_are_not_overlapping_groups():
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(8, 2)) @ rng.normal(size=(2, 500)) for _ in range(10)]
    assert not any(map(has_overlapping_groups, tables))


@pytest.mark.parametrize(("feature_count", "series_count"), [(1, 60), (2, 20)])
def test_random_walks_have_no_clear_structure(feature_count, series_count):
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(series_count, 500, feature_count)).cumsum(axis=1)
    ordered = sweep({str(index): walk for index, walk in enumerate(walks)}).best()
    shuffled = sweep({str(index): rng.permutation(walk) for index, walk in enumerate(walks)}).best()
    assert (ordered.structure == "clear").mean() <= 0.1
    assert (shuffled.structure == "clear").mean() >= 0.3


def test_persistent_regimes_stay_clear():
    rng, regime = np.random.default_rng(0), np.arange(1000) // 500
    noise = lfilter([0.6], [1, -0.8], rng.normal(size=(1000, 2)), axis=0)
    data = {"one feature": noise[:, 0] + 8 * regime, "table": noise + 6 * regime[:, None]}
    assert sweep(data).best()[["n_clusters", "structure"]].values.tolist() == [[2, "clear"]] * 2


@pytest.mark.parametrize("step", [0.01, 1, 10])
def test_exact_zeros_beside_rounded_values_are_a_cluster(step):
    rng = np.random.default_rng(0)
    values = np.r_[np.zeros(44), (rng.normal(105, 20, 450).clip(34) / step).round() * step]
    values = rng.permutation(values)
    assert adjusted_rand_score(values == 0, sweep(values).labels()) > 0.9
