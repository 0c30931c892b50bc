"""How much memory heavy trials may have."""

import pytest
from casework import LATEST

from quantrepro.engine.memory import container_limits


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/job\n", {"pod/job/memory.max": "max", "pod/memory.max": "4096"}),
        ("3:cpu:/x\n2:memory:/not/mounted\n", {"memory/memory.limit_in_bytes": "4096"}),
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_a_containers_limit_is_found(tmp_path, membership, files):
    for name, text in {"../../../proc/self/cgroup": membership, **files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert list(container_limits(tmp_path)) == [4096]


def test_too_little_memory_for_t5_is_no_answer(quantrepro):
    ran = quantrepro("run", "t5_over_2gb::minimal", "--ort", LATEST, QUANTREPRO_MEMORY_GIB=3)
    [result] = ran.results
    assert (ran.status, result["verdict"]) == (3, "error")
    assert "GiB of memory, and 3.0 GiB can be had" in result["detail"]
