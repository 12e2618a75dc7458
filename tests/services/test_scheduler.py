"""Separate `dask scheduler` and `dask worker` processes: to S3, and over TLS."""

import pytest

import sweepengine as se

pytestmark = pytest.mark.service

LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")


def start_scheduler(lab, protocol="tcp", **env):
    port = lab.free_port()
    command = ("dask", "scheduler", f"--port={port}", f"--protocol={protocol}", *LOOPBACK)
    lab.start("scheduler", *command, **env)
    lab.await_port(port)
    return f"{protocol}://127.0.0.1:{port}"


def start_workers(lab, address, **env):
    command = ("dask", "worker", address, "--nworkers=2", "--nthreads=1", *LOOPBACK)
    return lab.start("workers", *command, **env)


def test_workers_that_join_late_write_to_s3_what_a_local_run_writes(lab, s3):
    lab.write_series(200)
    address, store = start_scheduler(lab), "s3://sweeps/run.zarr"
    command = ("sweepengine", "run", "--store", store, "--scheduler", address)
    run = lab.start("run", *command, "data/s?.csv", **s3.env)
    lab.until(lambda: "no workers" in lab.log("run") or run.poll() is not None)
    start_workers(lab, address, **s3.env)
    assert run.wait(300) == 0, lab.log("run")
    assert "10 already done" in lab.run(*command, "data", **s3.env).stderr

    lab.run("sweepengine", "run", "data/s?.csv", "--store", "local.zarr")
    lab.assert_equals_local_run(store, "data", storage_options=s3.options)
    best = ("sweepengine", "best", "--format", "csv")
    assert lab.run(*best, store, **s3.env).stdout == lab.run(*best, "local.zarr").stdout

    chunk = max(s3.files.find("sweeps/run.zarr/value"), key=s3.files.size)
    s3.files.pipe_file(chunk, b"rot")
    assert lab.run("sweepengine", "verify", store, status=1, **s3.env).stdout
    lab.run(*command, "data", **s3.env)
    lab.run("sweepengine", "verify", store, **s3.env)


def test_credentials_reach_neither_store_nor_logs_nor_errors(lab, s3):
    lab.write_series(20)
    address = start_scheduler(lab)
    start_workers(lab, address)
    data, wrong = lab.folder / "data", s3.options | {"secret": "a0wrong0secret"}
    result = se.sweep(data, store="s3://sweeps/a.zarr", storage_options=s3.options, client=address)
    with pytest.raises(se.StoreError) as refusal:
        se.sweep(data, store="s3://sweeps/b.zarr", storage_options=wrong, client=address)
    stranger = s3.env | {"AWS_ACCESS_KEY_ID": "A0WRONG0KEY"}
    failure = lab.run("sweepengine", "status", "s3://sweeps/a.zarr", status=2, **stranger)

    said = [str(refusal.value), repr(result), str(result.summary), failure.stderr]
    said += [lab.log("scheduler"), lab.log("workers")]
    written = [*s3.files.cat(s3.files.find("sweeps")).values(), *map(str.encode, said)]
    for secret in (s3.options["key"], s3.options["secret"], wrong["secret"], "A0WRONG0KEY"):
        assert not any(secret.encode() in text for text in written)


def test_workers_that_cannot_use_the_store_are_refused_before_any_work(lab, s3):
    lab.write_series(3)
    address = start_scheduler(lab)
    start_workers(lab, address, **s3.env | {"AWS_SECRET_ACCESS_KEY": "a0wrong0secret"})
    command = ("run", "data", "--store", "s3://sweeps/run.zarr", "--scheduler", address)
    refusal = lab.run("sweepengine", *command, status=2, **s3.env).stderr
    assert "worker" in refusal
    assert "a0wrong0secret" not in refusal + lab.log("workers")


def test_an_empty_s3_folder_becomes_a_store_and_other_objects_are_left_alone(lab, s3):
    lab.write_series(2)
    s3.files.call_s3("put_object", Bucket="sweeps", Key="folder/", Body=b"")
    s3.files.pipe({"sweeps/file": b"mine", "sweeps/used/file": b"mine"})
    for name, status in (("folder", 0), ("file", 2), ("used", 2)):
        store = f"s3://sweeps/{name}"
        lab.run("sweepengine", "run", "data", "--store", store, status=status, **s3.env)
    assert s3.files.find("sweeps/used") == ["sweeps/used/file"]


def test_a_tls_cluster_serves_only_the_client_with_its_certificate(lab):
    lab.write_series(20)
    tls = lab.make_certificate()
    address = start_scheduler(lab, "tls", **tls)
    start_workers(lab, address, **tls)
    command = ("sweepengine", "run", "data", "--store", "run.zarr", "--scheduler", address)
    assert "TLS" in lab.run(*command, status=2).stderr
    lab.run(*command, **tls)
    lab.assert_equals_local_run(lab.folder / "run.zarr", "data")
