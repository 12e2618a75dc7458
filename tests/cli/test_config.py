import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli import main

EXAMPLES = sorted((Path(__file__).parents[2] / "deploy").rglob("sweep.toml"))
BASE = 'input = "data"\nstore = "run.zarr"\n'


@pytest.fixture
def run(tmp_path):
    (tmp_path / "data").mkdir()
    values = np.random.default_rng(0).normal(size=(60, 2))
    pd.DataFrame(values, columns=["a", "b,c"]).to_csv(tmp_path / "data/table.csv", index=False)

    def run(text, *flags):
        (tmp_path / "sweep.toml").write_text(text)
        return CliRunner().invoke(main, ["run", "--config", str(tmp_path / "sweep.toml"), *flags])

    return run


def read_single_series_scores(store, method=None):
    result = se.open(store)
    (name,) = result.best()["series"]
    return result.scores(name, method=method)


def test_a_file_describes_the_whole_sweep_with_paths_beside_it(run, tmp_path):
    settings = 'value = "a"\nmethod = ["dbscan"]\neps = [0.2, 0.4]\nmin-samples = "2:4:2"\n'
    assert run(f"{BASE}{settings}[cluster]\nworkers = 1").exit_code == 0
    cells = read_single_series_scores(tmp_path / "run.zarr")[["eps", "min_samples"]]
    assert cells.to_numpy().tolist() == [[0.2, 2], [0.2, 4], [0.4, 2], [0.4, 4]]


def test_flags_override_the_file_even_with_a_default_value(run, tmp_path):
    text = f'{BASE}value = "a"\nstandardize = false\neps = 0.3\nk = [2, 3]'
    assert run(text, "--method", "kmeans", "--k", "4", "--standardize").exit_code == 0
    assert read_single_series_scores(tmp_path / "run.zarr")["k"].tolist() == [4]
    assert "standardize" in run(text, "--method", "kmeans", "--k", "4").stderr


def test_a_param_table_keeps_the_types_of_its_values(run, tmp_path):
    estimator = 'value = "a"\nestimator = "sklearn.mixture:GaussianMixture"\n'
    table = '[param]\nn_components = "2:3:2"\ncovariance_type = ["diag"]\nwarm_start = false'
    assert run(BASE + estimator + table).exit_code == 0
    assert read_single_series_scores(tmp_path / "run.zarr")["n_clusters"].tolist() == [2, 3]


def test_a_listed_feature_may_hold_a_comma(run):
    done = run(f'{BASE}features = ["a", "b,c"]', "--dry-run")
    assert done.exit_code == 0 and "1 series" in done.stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("min_sample = 3", "Did you mean 'min_samples'?"),
        ("[clustre]", "Did you mean 'cluster'?"),
        ("workers = 2", "[cluster]"),
        ("replace = true", "--replace"),
        ("eps = []", "eps"),
        ("eps = 1:2:3", "line 3"),
        ('standardize = "perhaps"', "standardize"),
        ('time = ["a", "b"]', "one value"),
        ("[k]\nstop = 3", "plain values"),
        ("min_samples = 2\nmin-samples = 3", "twice"),
        ('method = "kmeans"\neps = 1', "Add dbscan"),
        ('cluster = "slurm"', "section"),
        ('[cluster]\nkind = "slurn"', "slurm"),
        ('[cluster]\nkind = "slurm"\nwaltime = "1:00"', "Did you mean 'walltime'?"),
        ('[cluster]\nkind = "slurm"\ncores = "4"', "whole number"),
        ('[cluster]\nkind = "pbs"', "cores = 4"),
        ('[cluster]\nqueue = "short"', "'queue'"),
        ("[cluster]\nworkers = 0", "from 1"),
        ('[cluster]\nkind = "scheduler"', "address"),
        ("[cluster]\neps = 0.3", "'eps'"),
    ],
)
def test_a_wrong_file_is_refused_before_any_work(run, tmp_path, text, cause):
    done = run(BASE + text)
    assert done.exit_code == 2 and cause in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "run.zarr").exists()


def test_the_examples_are_valid_and_differ_only_in_their_cluster(run):
    texts = [path.read_text() for path in EXAMPLES]
    assert [run(text, "--dry-run").exit_code for text in texts] == [0, 0, 0]
    first, *other_configs = (tomllib.loads(text) | {"cluster": None} for text in texts)
    assert other_configs == [first, first]


@pytest.mark.parametrize(
    ("kind", "submit"), [("slurm", "sbatch"), ("pbs", "qsub"), ("lsf", "bsub")]
)
def test_a_missing_batch_system_is_named_and_no_key_stays(run, tmp_path, monkeypatch, kind, submit):
    pytest.importorskip("dask_jobqueue")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    done = run(f'{BASE}[cluster]\nkind = "{kind}"\ncores = 1\nmemory = "1GB"\ninterface = "lo"')
    assert done.exit_code == 2 and submit in done.stderr and "Traceback" not in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "sweep.toml"]
