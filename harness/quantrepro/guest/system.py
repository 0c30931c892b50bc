"""What a worker needs from the operating system. Where Linux alone has it, others go without."""

from __future__ import annotations

import errno
import os
import re
import shutil
import signal
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def die_with_parent() -> None:
    if sys.platform == "linux":
        _libc().prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def adopt_orphans() -> None:
    """Become the parent of descendants whose own parent dies, so that none can slip away."""
    if sys.platform == "linux":
        _libc().prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def forks_safely() -> bool:
    """On macOS, a fork crashes in system libraries that its parent has used, such as Accelerate."""
    return sys.platform != "darwin"


def crash_quietly() -> None:
    """Have a crash leave no core dump, and wait for no one to close a dialog."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.SetErrorMode(msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX)
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def peak_bytes() -> int:
    """This process's peak resident memory. `ru_maxrss` would count the host's from before exec."""
    with suppress(OSError):
        if found := re.search(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes()):
            return int(found[1]) * 1024
    return 0


def forget_peak() -> bool:
    """Let `peak_bytes` start again from what the process holds now, where the system allows it."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_bytes(b"5")
        return True
    return False


def process_ids() -> set[int]:
    if sys.platform != "linux":
        return set()
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def is_my_child(pid: int) -> bool:
    try:
        return (
            int(Path(f"/proc/{pid}/stat").read_bytes().rsplit(b")")[-1].split()[1]) == os.getpid()
        )
    except (OSError, IndexError):  # it has just gone
        return False


def copy_files(source: Path, target: Path) -> None:
    """Copy a folder's contents."""
    for path in source.iterdir():
        if path.is_dir():
            (target / path.name).mkdir()
            copy_files(path, target / path.name)
        else:
            copy_file(path, target / path.name)


def copy_file(source: Path, target: Path) -> None:
    """Keep the holes of a sparse file, which can be gigabytes."""
    if sys.platform == "linux" and source.stat().st_blocks * 512 < source.stat().st_size:
        _copy_sparse(source, target)
    else:
        shutil.copyfile(source, target)


def _copy_sparse(source: Path, target: Path) -> None:
    with source.open("rb") as reading, target.open("wb") as writing:
        end = 0
        try:
            while True:
                start = os.lseek(reading.fileno(), end, os.SEEK_DATA)
                end = os.lseek(reading.fileno(), start, os.SEEK_HOLE)
                os.lseek(writing.fileno(), start, os.SEEK_SET)
                while start < end:
                    start += os.sendfile(writing.fileno(), reading.fileno(), start, end - start)
        except OSError as error:
            if error.errno != errno.ENXIO:  # no more data
                raise
        writing.truncate(source.stat().st_size)


@lru_cache(maxsize=None)
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)
