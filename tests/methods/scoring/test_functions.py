"""Criteria of the user's own, and inertia."""

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score, calinski_harabasz_score

import sweepengine as se
from sweepengine.cli.main import main
from tests.samples import noisy_series, small_grids

KNOWN = np.arange(60) % 3
VALUES = np.random.default_rng(0).normal(10 * KNOWN)


def known(points, labels):
    return adjusted_rand_score(KNOWN, labels)


def sweep(data, grids=None, **settings):
    return se.sweep(data, grids or small_grids(), windows=(), progress=False, **settings)


def test_a_function_is_stored_under_its_name_and_can_be_given_later(tmp_path):
    sweep(VALUES, store=tmp_path, criteria=[known])
    stored = se.open(tmp_path).scores("series", "kmeans", criterion="known")
    labels = se.open(tmp_path).labels(k=2)
    assert stored.known.tolist() == [adjusted_rand_score(KNOWN, labels), 1]
    assert sweep(VALUES).scores(method="kmeans", criterion=known).equals(stored)


def test_a_labeling_for_which_it_raises_has_no_score():
    def broken(points, labels):
        raise KeyError("truth")

    grid = se.DBSCANGrid([0.3, 9], 3)
    result = sweep(VALUES, grid, criteria=[calinski_harabasz_score, broken])
    assert result.scores().calinski_harabasz_score.isna().tolist() == [False, True]
    assert result.status().reason[0] == "dbscan: broken: KeyError: 'truth'"


def test_a_run_without_the_function_says_so_and_loses_nothing(tmp_path):
    before = sweep(VALUES, store=tmp_path, criteria=[known]).best(criterion="known")
    with pytest.raises(se.StoreError, match="your function known"):
        sweep(noisy_series(2), store=tmp_path, replace=True)
    added = sweep(VALUES, se.HDBSCANGrid(5, 3), store=tmp_path)
    assert added.best(criterion="known").equals(before)


def test_an_edited_function_must_replace_its_scores(tmp_path):
    sweep(VALUES, store=tmp_path, criteria=[globals()["known"]])

    def known(points, labels):
        return -labels.max()

    with pytest.raises(se.StoreError, match="criterion known has changed"):
        sweep(VALUES, store=tmp_path, criteria=[known])
    result = sweep(VALUES, store=tmp_path, criteria=[known], replace=True)
    assert result.scores(method="kmeans").known.tolist() == [-1, -2]


@pytest.mark.parametrize("name", ["<lambda>", "silhouette", "n_noise", "eps", "order"])
def test_a_name_that_will_not_do_is_refused(name):
    def function(points, labels):
        return 0

    function.__name__ = name
    with pytest.raises(se.InputError, match="name"):
        sweep(VALUES, criteria=[function])


def test_the_command_line_imports_a_function_and_names_a_grid(tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    store, function = str(tmp_path / "run.zarr"), "sklearn.metrics:calinski_harabasz_score"
    flags = f"--method kmeans --k 2,3 --grid-name few --windows none --criteria {function}"
    run = CliRunner().invoke(
        main, ["run", str(tmp_path / "x.npy"), "--store", store, *flags.split()]
    )
    assert run.exit_code == 0, run.output
    best = se.open(store).best(criterion="calinski_harabasz_score")
    assert best[["method", "k"]].values.tolist() == [["few", 3]]


def test_inertia_is_stored_for_kmeans_and_computed_for_others():
    result = sweep({"x": np.c_[VALUES, KNOWN**2] + 1e6}, standardize=False)
    points = result.prepared()
    for method, criterion in (("kmeans", "auto"), ("dbscan", "inertia")):
        for cell in result.scores(method=method, criterion=criterion).to_dict("records"):
            labels = result.labels(
                **{key: cell[key] for key in {"k", "eps", "min_samples"} & {*cell}}
            )
            expected = sum(
                points[labels == c].var(0).sum() * (labels == c).sum() for c in {*labels}
            )
            assert cell["inertia"] == pytest.approx(expected)
