"""deploy/slurm/sweep.toml on a real SLURM."""

from contextlib import suppress

import pytest

import sweepengine as se

pytestmark = [pytest.mark.service, pytest.mark.usefixtures("slurm")]
pytest.importorskip("dask_jobqueue")

RUN = ("sweepengine", "run", "--config", "sweep.toml")
# Slow enough that the sweep can be caught halfway.
MIXTURES = ("--estimator", "sklearn.mixture:GaussianMixture", "--param", "n_components=2:6:5")


def jobs(lab):
    return lab.run("squeue", "--noheader", "--format=%i").stdout.split()


def pending_share(lab):
    with suppress(se.StoreError):
        return float((se.open(lab.folder / "run.zarr").dataset["status"] == "pending").mean())
    return 1.0


def test_a_job_cancelled_midway_is_replaced_and_the_store_equals_a_local_one(lab):
    lab.write_series(400)
    locally = lab.copy_example("slurm")
    run = lab.start("run", *RUN, *MIXTURES, "--workers", "1")
    lab.until(lambda: pending_share(lab) < 1 or run.poll() is not None, seconds=300)
    (first,) = jobs(lab)
    job = lab.run("scontrol", "listpids", first).stdout.splitlines()[1].split()[0]
    assert lab.listeners(run.pid, int(job)) == {"127.0.0.1"}
    lab.run("scancel", first)
    lab.until(lambda: first not in jobs(lab))
    assert pending_share(lab) > 0

    assert run.wait(300) == 0, lab.log("run")
    logs = [log.read_text() for log in (lab.folder / "logs").glob("*.err")]
    assert len(logs) == 2 and all("tls://" in log and "tcp://" not in log for log in logs)
    lab.until(lambda: not jobs(lab))
    assert not list(lab.folder.glob(".sweepengine-key-*")), "the run's key was left behind"
    lab.assert_equals_local_run(lab.folder / "run.zarr", *locally, *MIXTURES)


def test_configured_certificates_are_used_and_sigterm_cancels_the_jobs(lab):
    lab.write_series(400)
    lab.copy_example("slurm")
    run = lab.start("run", *RUN, *MIXTURES, "--workers", "3", **lab.make_certificate())
    lab.until(lambda: pending_share(lab) < 1 or run.poll() is not None, seconds=300)
    assert len(jobs(lab)) == 3  # of which the node has room for two
    assert "tls.crt" in lab.run("scontrol", "write", "batch_script", jobs(lab)[0], "-").stdout
    run.terminate()
    assert run.wait(60) == 143
    assert "resume" in lab.log("run") and "Traceback" not in lab.log("run")
    lab.until(lambda: not jobs(lab))


def test_a_refused_submission_ends_the_run_with_slurms_reason(lab):
    lab.write_series(1)
    lab.copy_example("slurm")
    with (lab.folder / "sweep.toml").open("a") as config:
        config.write('queue = "missing"\n')
    refusal = lab.run(*RUN, status=2).stderr
    assert "invalid partition" in refusal and "Traceback" not in refusal


def test_spaces_and_quotes_in_paths_do_not_stop_the_jobs(lab):
    lab.folder /= "last year's runs"
    lab.folder.mkdir()
    lab.write_series(3)
    lab.copy_example("slurm")
    config = lab.folder / "sweep.toml"
    text = config.read_text().replace('"logs"', '"job logs"')
    config.write_text(f'{text}local_directory = "worker files"\n')
    lab.run(*RUN, "--workers", "1")
    assert list((lab.folder / "job logs").glob("*.err"))
    assert (lab.folder / "worker files").is_dir()
