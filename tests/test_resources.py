import os

import pytest

from sweepengine import resources


@pytest.fixture
def create_cgroups(tmp_path, monkeypatch):
    def create(membership, files):
        for name, text in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(resources, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    return create


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/slurmstepd.scope/job_7/step_0/task_0",
            {
                "slurmstepd.scope/job_7/step_0/task_0/memory.max": "max",
                "slurmstepd.scope/job_7/memory.max": 500_000_000,
                "slurmstepd.scope/job_8/memory.max": 1000,
            },
        ),
        (
            "5:cpuset:/\n4:memory:/slurm/job_7/step_0",
            {
                "memory/slurm/job_7/step_0/memory.limit_in_bytes": 2**63 - 4096,
                "memory/slurm/job_7/memory.limit_in_bytes": 500_000_000,
            },
        ),
    ],
)
def test_the_memory_limit_is_that_of_the_batch_job(create_cgroups, membership, files):
    create_cgroups(membership, files)
    assert resources.get_memory_limit() == 500_000_000


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/pod/app", {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "50000 100000"}, 1),
        ("3:cpu,cpuacct:/x", {"cpu,cpuacct/cpu.cfs_quota_us": 400_000}, 4),
        ("3:cpu,cpuacct:/x", {"cpu,cpuacct/cpu.cfs_quota_us": -1}, 64),
    ],
)
def test_the_cpu_count_respects_a_quota(create_cgroups, membership, files, expected):
    create_cgroups(membership, files | {"cpu,cpuacct/cpu.cfs_period_us": 100_000})
    assert resources.get_cpu_count() == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_cpu_count_respects_affinity():
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cpus)])
    try:
        assert resources.get_cpu_count() == 1
    finally:
        os.sched_setaffinity(0, cpus)
