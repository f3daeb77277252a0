import os

import pytest

from codalta_worker.runtime.capacity import Layout, Machine, layout, this_machine
from codalta_worker.settings import Settings

GB = 2**30


@pytest.mark.parametrize(
    ("settings", "cores", "gigabytes", "expected"),
    [
        ({}, 1, 64, (1, 1)),
        ({}, 2, 4, (2, 1)),
        ({}, 8, 3, (2, 4)),
        ({}, 32, 64, (8, 4)),
        ({}, 4, 0.5, (1, 4)),
        ({"device": "cuda"}, 8, 8, (2, 4)),
        ({"backfill_method": "lexicon"}, 4, 4, (1, 4)),
        ({"coder_processes": 12}, 2, 1, (12, 1)),
    ],
)
def test_coders_fit_the_cores_and_the_memory(settings, cores, gigabytes, expected):
    assert layout(Settings(**{"device": "cpu"} | settings), Machine(cores, gigabytes * GB)) == Layout(*expected)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": GB}),
        ("0::/pod/own", {"pod/cpu.max": "300000 100000", "pod/own/cpu.max": "max 100000", "pod/memory.max": GB}),
        (
            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": 300000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": GB,
            },
        ),
    ],
)
def test_a_containers_limits_count_and_not_its_hosts_size(tmp_path, monkeypatch, groups, files):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    host = this_machine(tmp_path)
    written = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in written.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert (host.cores, this_machine(tmp_path)) == (64, Machine(3, GB))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert this_machine(tmp_path).cores == 2
