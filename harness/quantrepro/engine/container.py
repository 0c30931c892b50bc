"""The memory and the cores that this process's control groups allow it, as in a container."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def memory_limits(root: Path = Path("/")) -> Iterator[int]:
    """Yield each limit, in bytes."""
    for folder in _groups(root, "memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # the other version's file, or "max"
                yield int((folder / name).read_text())


def core_limits(root: Path = Path("/")) -> Iterator[int]:
    """Yield each quota of CPU time, as the number of cores that it keeps busy."""
    for folder in _groups(root, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                text = " ".join((folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield math.ceil(quota / period)


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and of those above it."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)  # 4:cpu,cpuacct:/docker/1a2b, or 0::/
            if not controllers or controller in controllers.split(","):
                for folder in (own := Path(group.lstrip("/")), *own.parents):
                    yield root / "sys/fs/cgroup" / controllers / folder
