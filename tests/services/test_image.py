"""deploy/Dockerfile built by buildah, and job.yaml's three commands run in it, to S3.

No registry is needed: the base is a minimal Debian from debootstrap, with a copy of the Python
that runs the tests. To save time, set SWEEPENGINE_TEST_ROOTFS to a directory with such a Debian.
"""

import os
import sys
from pathlib import Path

import pytest
import xarray as xr
import yaml

import sweepengine as se

pytestmark = pytest.mark.service

EXTRAS = "s3,excel,netcdf"


@pytest.fixture
def buildah(lab):
    lab.need("buildah", "debootstrap", "python3")
    if os.geteuid():
        pytest.skip("debootstrap needs root")
    lab.env["BUILDAH_ISOLATION"] = "chroot"
    images, state = lab.folder / "images", lab.folder / "state"
    command = ("buildah", "--storage-driver=vfs", f"--root={images}", f"--runroot={state}")
    yield command
    lab.stop()
    lab.run(*command, "rm", "--all")
    lab.run(*command, "rmi", "--all", "--force")


def build_image(lab, buildah):
    if not (rootfs := os.environ.get("SWEEPENGINE_TEST_ROOTFS")):
        # Debian's own Python brings the shared libraries that ours needs.
        rootfs, packages = lab.folder / "rootfs", "--include=python3"
        lab.run("debootstrap", "--variant=minbase", packages, "bookworm", rootfs, timeout=1800)
    # The host's pip fetches or builds the wheels, since only it has an index and compilers.
    wheels, project = lab.folder / "wheels", lab.deploy.parent
    lab.run(sys.executable, "-m", "venv", "fetch")
    lab.run(
        "fetch/bin/pip", "wheel", "-w", wheels, f"{project}[{EXTRAS}]", "hatchling", timeout=1800
    )
    base = lab.run(*buildah, "from", "scratch").stdout.strip()
    lab.run(*buildah, "add", base, rootfs, "/")
    lab.run(*buildah, "add", base, Path(sys.base_prefix).resolve(), "/usr/local")
    lab.run(*buildah, "run", base, "--", "/sbin/ldconfig")
    lab.run(*buildah, "config", "--env=PIP_NO_INDEX=1", "--env=PIP_FIND_LINKS=/wheels", base)
    lab.run(*buildah, "commit", "--rm", base, "localhost/base")
    lab.run(
        *(*buildah, "bud", "--pull-never", "--build-arg=BASE=localhost/base", "-t", "sweepengine"),
        "--build-arg=BUILD_BASE=localhost/base",
        *(f"--volume={wheels}:/wheels:ro", "-f", lab.deploy / "Dockerfile", project),
        timeout=1800,
    )
    return lab.run(*buildah, "from", "--pull-never", "localhost/sweepengine").stdout.strip()


def test_the_jobs_own_commands_sweep_to_s3_as_a_user_who_can_write_only_to_tmp(lab, buildah, s3):
    container = build_image(lab, buildah)
    lab.write_series(50)
    job = yaml.safe_load((lab.deploy / "kubernetes/job.yaml").read_text())["spec"]
    config, *_ = yaml.safe_load_all((lab.deploy / "kubernetes/common.yaml").read_text())
    (lab.folder / "config").mkdir()
    (lab.folder / "config/sweep.toml").write_text(config["data"]["sweep.toml"])
    port = lab.free_port()
    env = s3.env | {"DASK_SCHEDULER_ADDRESS": f"tcp://127.0.0.1:{port}"}
    inside = (
        *(*buildah, "run", *(f"--env={name}={value}" for name, value in env.items())),
        *(f"--volume={lab.folder / name}:/{name}:ro" for name in ("data", "config")),
        *(container, "--"),
    )

    def command(pod):
        arguments = pod["spec"]["containers"][0]["args"]
        return (*inside, *(text.replace("$(DASK_WORKER_NAME)", "worker") for text in arguments))

    loopback = ("--host=127.0.0.1", "--dashboard-address=127.0.0.1:0")
    pods = job["cluster"]["spec"]
    lab.start("scheduler", *command(pods["scheduler"]), *loopback, f"--port={port}")
    lab.await_port(port)
    lab.start("worker", *command(pods["worker"]), *loopback)
    messages = lab.run(*command(job["job"])).stderr
    assert "Swept 50 series" in messages and "Compiling" not in messages
    # The input has another path in the container, and the baseline CPU may round differently.
    lab.run("sweepengine", "run", "data", "--store", "local.zarr")
    stores = se.open("s3://sweeps/run.zarr", s3.options), se.open(lab.folder / "local.zarr")
    xr.testing.assert_allclose(*(result.dataset.drop_vars("origin").compute() for result in stores))

    (lab.folder / "data/broken.parquet").write_text("not Parquet")
    assert "broken.parquet" in lab.run(*command(job["job"])).stderr  # and the pod succeeds

    assert lab.run(*inside, "id", "-u").stdout.strip() == "10001"
    assert not lab.run(*inside, "find", "/opt", "/home", "-writable", "-not", "-type", "l").stdout

    # Another CPU does not get the baseline's code, and compiles its own.
    run_locally = ("sweepengine", "run", "/data/s0.csv", "--store", "/tmp/s0.zarr", "--method=none")
    assert "Compiling" in lab.run(*inside, "env", "NUMBA_CPU_NAME=generic", *run_locally).stderr
