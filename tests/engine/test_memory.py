"""How much memory, and how many cores, trials may have."""

import os

import pytest

from quantrepro.engine import sweep
from quantrepro.engine.container import core_limits, memory_limits
from tests.support.small_cases import LATEST


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/job\n", {"pod/job/memory.max": "max", "pod/memory.max": "4096"}),
        ("3:cpu:/x\n2:memory:/not/mounted\n", {"memory/memory.limit_in_bytes": "4096"}),
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_a_containers_memory_is_found(tmp_path, membership, files):
    write_groups(tmp_path, membership, files)
    assert list(memory_limits(tmp_path)) == [4096]


V1 = {"cpu,cpuacct/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/pod/job\n", {"pod/job/cpu.max": "max 100000", "pod/cpu.max": "200000 100000"}, [2]),
        ("0::/\n", {"cpu.max": "50000 100000\n"}, [1]),
        ("3:cpu,cpuacct:/docker/1\n", {**V1, "cpu,cpuacct/cpu.cfs_quota_us": "250000\n"}, [3]),
        ("3:cpu,cpuacct:/\n", {**V1, "cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, []),
    ],
)
def test_a_containers_quota_sets_the_jobs(tmp_path, monkeypatch, membership, files, cores):
    write_groups(tmp_path, membership, files)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(sweep, "core_limits", lambda: core_limits(tmp_path))
    assert sweep.default_jobs() == min([64, *cores])


def write_groups(root, membership, files):
    for name, text in {"../../../proc/self/cgroup": membership, **files}.items():
        path = (root / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def test_too_little_memory_for_t5_is_no_answer(quantrepro):
    ran = quantrepro("run", "t5_over_2gb::minimal", "--ort", LATEST, QUANTREPRO_MEMORY_GIB=3)
    [result] = ran.results
    assert (ran.status, result["verdict"]) == (3, "error")
    assert "GiB of memory, and 3.0 GiB can be had" in result["detail"]
