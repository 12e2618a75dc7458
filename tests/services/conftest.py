"""Real services on loopback, each started by the test that needs it and stopped after it."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr

import sweepengine as se

SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={home}/socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
ReturnToService=2
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Lab:
    """A folder and an environment in which to run programs."""

    deploy = Path(__file__).parents[2] / "deploy"

    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.env = {
            key: value for key, value in os.environ.items() if not key.startswith(("AWS_", "DASK_"))
        }
        self.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.env["AWS_EC2_METADATA_DISABLED"] = "true"

    def need(self, *programs):
        for program in programs:
            if not shutil.which(program, path=self.env["PATH"]):
                pytest.skip(f"{program} is not installed")

    def run(self, *command, status=0, timeout=300, input=None, **env):
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=self.env | env,
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def start(self, name, *command, **env):
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.started.append(process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def stop(self):
        while self.started:
            process = self.started.pop()
            for number in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    process.wait(5)

    def write_series(self, count, length=300):
        (self.folder / "data").mkdir()
        for number, values in enumerate(np.random.default_rng(0).normal(size=(count, length))):
            pd.DataFrame({"value": values}).to_csv(self.folder / f"data/s{number}.csv", index=False)

    def make_certificate(self):
        """Dask's settings for mutual TLS, as environment variables."""
        self.need("openssl")
        key, cert = str(self.folder / "tls.key"), str(self.folder / "tls.crt")
        request = ("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=dask")
        self.run(*request, "-keyout", key, "-out", cert)
        settings = {"REQUIRE_ENCRYPTION": "True", "TLS__CA_FILE": cert}
        for role in ("CLIENT", "SCHEDULER", "WORKER"):
            settings |= {f"TLS__{role}__KEY": key, f"TLS__{role}__CERT": cert}
        return {f"DASK_DISTRIBUTED__COMM__{name}": value for name, value in settings.items()}

    def copy_example(self, name):
        """An example sweep.toml of deploy/, with its cluster held to loopback."""
        text = (self.deploy / name / "sweep.toml").read_text()
        (self.folder / "sweep.toml").write_text(f'{text}interface = "lo"\n')
        return ("--config", self.deploy / "sweep.toml", "data")  # the same sweep, on a laptop

    def assert_equals_local_run(self, store, *flags, storage_options=None):
        self.run("sweepengine", "run", *flags, "--store", "local.zarr")
        expected = se.open(self.folder / "local.zarr").dataset
        found = xr.open_zarr(store, storage_options=storage_options)
        xr.testing.assert_equal(found.compute(), expected.compute())

    @staticmethod
    def until(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (answer := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.2)
        return answer

    @staticmethod
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    @staticmethod
    def listeners(*pids):
        """The addresses at which these processes, and their children, accept connections."""
        parents = [psutil.Process(pid) for pid in pids]
        family = [one for parent in parents for one in (parent, *parent.children(recursive=True))]
        sockets = [found for one in family for found in one.net_connections("tcp")]
        return {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN}

    def await_port(self, port):
        def is_open():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        self.until(is_open)


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.stop()


@pytest.fixture
def slurm(lab):
    """SLURM with this machine as its one node, which claims to be large."""
    lab.need("slurmctld", "slurmd", "sbatch", "munged")
    if os.geteuid():
        pytest.skip("slurmd needs root")
    host = socket.gethostname().partition(".")[0]
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o755)  # munge insists, and pytest's folders are private
        (home / "slurm.conf").write_text(
            SLURM_CONF.format(home=home, host=host, ports=[lab.free_port() for _ in range(2)])
        )
        lab.env["SLURM_CONF"] = str(home / "slurm.conf")
        lab.run("mungekey", "-c", "-k", home / "key-file")
        files = [
            f"--{file}={home / file}" for file in ("key-file", "socket", "pid-file", "seed-file")
        ]
        lab.start("munge", "munged", "-F", *files)
        lab.until((home / "socket").exists)
        lab.start("controller", "slurmctld", "-D")
        lab.start("node", "slurmd", "-D")
        lab.until(lambda: "idle" in lab.run("sinfo", status=None).stdout)
        yield
        lab.run("scancel", "--me")
        lab.until(lambda: not lab.run("squeue", "--noheader").stdout)
        lab.stop()


@pytest.fixture
def s3(lab):
    """SeaweedFS with a bucket `sweeps`. Gives variables and options that reach it."""
    lab.need("weed")
    s3fs = pytest.importorskip("s3fs")
    ports = {
        f"{server}.port{kind}": lab.free_port()
        for server in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    key, secret = "KEY0FOR0TESTS", "secret0for0tests0only"
    (lab.folder / "weed").mkdir()
    lab.start(
        "weed",
        *("weed", "server", "-dir=weed", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=50"),
        *("-volume.preStopSeconds=0", "-s3.port.iceberg=0"),
        *(f"-{name}={port}" for name, port in ports.items()),
        AWS_ACCESS_KEY_ID=key,
        AWS_SECRET_ACCESS_KEY=secret,
    )
    lab.await_port(ports["s3.port"])
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    options = {"key": key, "secret": secret, "endpoint_url": endpoint}
    files = s3fs.S3FileSystem(**options, use_listings_cache=False)
    files.mkdir("sweeps")
    env = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_ENDPOINT_URL": endpoint}
    return SimpleNamespace(env=env, options=options, files=files)
