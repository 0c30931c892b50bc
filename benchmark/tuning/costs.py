"""What a command costs, with all the processes that it starts. It needs Linux."""

import ctypes
import os
import resource
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmark.trained.environments import ROOT, VARIABLES

_ADOPT_ORPHANS = 36


class Cost(NamedTuple):
    status: int | None
    """There is none if it was stopped at its limit."""
    seconds: float
    """Of CPU time."""
    peak_gib: float
    """The resident memory of all its processes together."""


def cost_of(command: Sequence[str | Path], log: Path, limit: float = 1e9) -> Cost:
    """Run it with its output in `log`, for at most `limit` seconds of CPU time."""
    ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0)
    before, peak, stopped = _spent(), 0, False
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=ROOT, env=VARIABLES, stdout=output, stderr=output)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = psutil.Process().children(recursive=True)
            peak = max(peak, sum(each.memory_info().rss for each in family))
            if stopped := sum(sum(each.cpu_times()[:4]) for each in family) > limit:
                for each in family:
                    each.kill()
                process.wait()
        time.sleep(0.05)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return Cost(None if stopped else process.returncode, _spent() - before, peak / 2**30)


def _spent() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
