"""Preparations and refinement as axes of one run and one store."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, davies_bouldin_score

import sweepengine as se
from sweepengine.cli import main

GRIDS = [se.DBSCANGrid([0.05, 0.1, 0.3, 0.9], [2, 5, 12]), se.KMeansGrid([2, 3, 4])]
AXES = {"detrend": [None, "linear"], "transform": [None, "log", "rank"]}
TRUTH = np.arange(240) % 3


def create_data():
    random = np.random.default_rng(0)
    noise = random.normal(size=(4, len(TRUTH)))
    data = {
        "decades": 10 ** (2.0 * TRUTH + 0.2 * noise[0]),
        "drifting": 10.0 * TRUTH + noise[1] + np.linspace(10, 150, len(TRUTH)),
        "signed": 20.0 * TRUTH + noise[2] - 20,
        "table": np.column_stack([12.0 * TRUTH + noise[3] + 9, 12.0 * TRUTH + noise[0] + 9]),
        "constant": np.ones(20),
    }
    data["signed"][5] = np.nan
    return data


def sweep(data, grids=GRIDS, **settings):
    return se.sweep(data, grids, progress=False, windows=(), **settings)


@pytest.fixture(scope="module")
def data():
    return create_data()


@pytest.fixture(scope="module")
def result(data):
    return sweep(data, **AXES)


@pytest.mark.parametrize("detrend", AXES["detrend"])
@pytest.mark.parametrize("transform", [None, "rank"])
def test_each_preparation_equals_its_own_run(data, result, detrend, transform):
    variant = {"detrend": detrend, "transform": transform}
    alone = sweep(data, **variant)
    pd.testing.assert_frame_equal(
        result.scores(**variant).drop(columns=list(variant)), alone.scores()
    )
    pd.testing.assert_frame_equal(result.best(**variant).drop(columns=list(variant)), alone.best())
    pd.testing.assert_frame_equal(result.centroids(**variant), alone.centroids())
    for name in ("signed", "table"):
        assert np.array_equal(result.labels(name, **variant), alone.labels(name))
        assert np.array_equal(result.prepared(name, **variant), alone.prepared(name))


def test_the_preparation_that_reveals_the_groups_wins(result):
    best = result.best().set_index("series")
    assert result.methods == ["dbscan", "kmeans"]
    assert set(best["method"].dropna()) <= {"dbscan", "kmeans"}
    assert "standardize" not in best
    assert best.loc["decades", "transform"] == "log"
    assert best.loc["drifting", "detrend"] == "linear"
    # Ranks hide the groups, and give one cluster the highest score.
    assert result.best(series="signed", transform="rank", detrend=None)["n_clusters"][0] == 1
    for name in ("decades", "drifting", "signed"):
        labels = result.labels(name)
        assert adjusted_rand_score(TRUTH, labels) > 0.95
        row = best.loc[name, ["detrend", "transform", "eps", "min_samples", "k"]]
        assert np.array_equal(result.labels(name, **row), labels)
        assert result.top(name)["auto"][0] == best.loc[name, "auto"]
        assert set(result.scores(name).query("best")["auto"]) == {best.loc[name, "auto"]}


def test_a_transform_that_only_matches_the_score_does_not_win(data):
    result = sweep(data["table"], transform=["log", None])
    assert result.best(transform="log")["n_clusters"][0] == 3
    assert result.best()["transform"].isna().all()


def test_transforms_make_no_clusters_of_rounding_steps():
    random = np.random.default_rng(0)
    rounded = {
        "counts": random.geometric(0.15, 800),
        "readings": random.normal(10, 1, 800).round(),
        "table": random.normal(10, 1, (500, 3)).round(),
    }
    best = sweep(rounded, None, transform=["log", "rank"]).best()
    assert list(best["n_clusters"]) == [1, 1, 1]


def test_top_tells_under_how_many_preparations_a_clustering_wins(data, result):
    assert sweep(data["table"], transform=[None, "log"]).top()["preparation_share"][0] == 1
    # Of five preparations with a result, only the log shows the three decades.
    assert result.top("decades")["preparation_share"][0] == pytest.approx(1 / 5)


def test_log_of_non_positive_values_is_skipped_with_a_reason(data, result):
    status = result.status().set_index("series")
    assert status.loc["signed", "status"] == "ok"
    reasons = status.loc["signed", "reason"].split("; ")
    assert len(reasons) == 2  # one per preparation, not per grid
    assert reasons[0].startswith("skipped detrend=none, transform=log: log needs positive values")
    assert "log" not in set(result.scores("signed")["transform"])
    assert result.summary.usable
    assert not result.summary.failed
    with pytest.raises(se.InputError, match="log needs positive values"):
        result.labels("signed", transform="log", detrend=None)
    only_log = sweep(data, transform="log")
    assert list(only_log.best()["status"]) == ["ok", "ok", "skipped", "ok", "constant"]
    pd.testing.assert_series_equal(
        only_log.points("signed")["score"], result.points("signed")["score"]
    )


def test_a_value_that_was_not_swept_is_refused(result):
    with pytest.raises(se.InputError, match="transform='minmax' was not swept; choose from None"):
        result.best(transform="minmax")


def test_common_best_ranks_preparations_by_the_series_that_they_serve(result):
    common = result.common_best(["drifting", "signed"], n=10_000)
    assert (common["detrend"][0], common["n_served"][0]) == ("linear", 2)
    assert common["auto"].max() <= 1
    assert set(common.query("transform == 'log'")["n_served"]) == {1}
    assert set(common["n_series"]) == {2}


def test_later_criteria_and_predictions_use_the_cells_preparation(data, result):
    variant = {"detrend": "linear", "transform": "rank", "k": 3}
    points = result.prepared("drifting", detrend="linear", transform="rank")
    labels = result.labels("drifting", **variant)
    scores = result.scores("drifting", criterion="davies_bouldin", **variant)
    assert scores["davies_bouldin"][0] == pytest.approx(davies_bouldin_score(points, labels))
    rows = np.arange(len(labels))
    assert np.array_equal(
        result.predict("drifting", data["drifting"], time=rows, **variant), labels
    )
    predicted = result.predict("decades", [data["decades"][1], -1, np.nan])
    assert list(predicted) == [result.labels("decades")[1], -1, -2]


def test_preparations_are_added_to_an_existing_store(data, result, tmp_path):
    store = tmp_path / "run.zarr"
    sweep(data, store=store)
    with pytest.raises(se.StoreError, match='transform is "log", and was not set; a list'):
        sweep(data, store=store, transform="log")
    added = sweep(data, store=store, **AXES)
    pd.testing.assert_frame_equal(added.scores(), result.scores())
    assert sweep(data, store=store, **AXES).summary.n_swept == 0
    assert sweep(data, store=store, transform="log").summary.n_swept == 0
    assert not se.verify(store).series
    assert xr.open_zarr(store)["kmeans__linear_rank_silhouette"].shape == (len(data), 3)


def test_a_later_run_continues_every_stored_variant(data, tmp_path):
    settings = {"transform": [None, "log"], "detrend": [None, "linear"], "refine": True}
    sweep({"decades": data["decades"]}, store=tmp_path / "run.zarr", **settings)
    # The new zero makes the log inapplicable, which must not discard the new row.
    grown = {"decades": np.append(data["decades"], 0), "drifting": data["drifting"]}
    continued = sweep(grown, store=tmp_path / "run.zarr")
    assert not continued.summary.failed
    pd.testing.assert_frame_equal(continued.scores(), sweep(grown, **settings).scores())


def test_replacing_the_primary_preparation_keeps_the_others(data, tmp_path):
    sweep(data, store=tmp_path / "run.zarr", detrend=[None, "linear"])
    replaced = sweep(data, store=tmp_path / "run.zarr", transform="rank", replace=True)
    for variant in ({"transform": "rank"}, {"detrend": "linear"}):
        scores = replaced.scores(**variant).drop(columns=["detrend", "transform"])
        pd.testing.assert_frame_equal(scores, sweep(data, **variant).scores())


def test_refinement_surrounds_each_series_own_winner(data):
    coarse, refined = sweep(data, None), sweep(data, None, refine=True)
    pd.testing.assert_frame_equal(
        refined.scores(refined=False).drop(columns="refined"), coarse.scores()
    )
    assert (refined.best()["auto"] >= coarse.best()["auto"])[:-1].all()
    for winner in coarse.best("dbscan", status="ok").itertuples():
        cells = refined.scores(winner.series, refined=True)
        assert set(cells["method"]) == {"dbscan"}  # no k lies between the default values
        assert cells["eps"].min() < winner.eps == cells["eps"].median() < cells["eps"].max()
        distances = [
            np.abs(np.setdiff1d(table["eps"], winner.eps) - winner.eps).min()
            for table in (cells, coarse.scores(winner.series, "dbscan"))
        ]
        assert distances[0] < distances[1] / 10
        cell = cells.iloc[len(cells) // 3]
        parameters = {"eps": cell["eps"], "min_samples": cell["min_samples"]}
        labels = refined.labels(winner.series, **parameters)
        expected = DBSCAN(**parameters).fit_predict(refined.prepared(winner.series))
        assert np.array_equal(labels[labels != -2], expected)


def test_refinement_finds_what_lies_between_the_coarse_values(data, tmp_path):
    grids = [
        se.KMeansGrid([2, 6, 12]),
        se.EstimatorGrid(AgglomerativeClustering(), {"n_clusters": [2, 6], "linkage": ["ward"]}),
    ]
    assert sweep(data["table"], grids, store=tmp_path / "run.zarr").best()["n_clusters"][0] != 3
    added = sweep(data["table"], grids, store=tmp_path / "run.zarr", refine=True)
    for method in added.methods:
        assert tuple(added.best(method).loc[0, ["refined", "n_clusters"]]) == (True, 3)
    pd.testing.assert_frame_equal(added.scores(), sweep(data["table"], grids, refine=True).scores())
    assert not added.common_best(n=100)["refined"].any()


def test_the_command_line_sweeps_and_filters_variants(data, tmp_path):
    pd.DataFrame({"decades": data["decades"]}).to_csv(tmp_path / "data.csv", index=False)
    store, runner = str(tmp_path / "run.zarr"), CliRunner()
    flags = [
        "--transform",
        "none,log",
        "--detrend",
        "none,linear",
        "--sweep-standardize",
        "--refine",
    ]
    run = runner.invoke(main, ["run", str(tmp_path / "data.csv"), "--store", store, *flags])
    assert run.exit_code == 0, run.output

    def query_best(*filters):
        output = runner.invoke(main, ["best", store, "--format", "csv", *filters]).stdout
        return dict(zip(*(line.split(",") for line in output.splitlines()), strict=False))

    assert query_best()["transform"] == "log"
    row = query_best("--transform", "none", "--no-standardize", "--refined")
    assert (row["transform"], row["standardize"], row["refined"]) == ("", "False", "True")
