"""Holding running jobs to their limits of time, resident memory and output.

Memory is watched, not capped: under a limit on address space, protobuf raises errors that look like
the 2 GB bug.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from quantrepro.engine.job import Job, slowdown
from quantrepro.engine.processes import family, kill
from quantrepro.judge.obstacles import Obstacle

GIB = 2**30
MOST_OUTPUT = GIB
_RUNTIME_GIB = 3
"""What a runtime's process may hold beyond the job's own limit, from earlier jobs."""
_INTERVAL = 0.1
_FAMILY_INTERVAL = 0.5
"""Finding a job's children reads all of /proc, which at every check would cost 4% of a core."""


@dataclass(eq=False)
class Watch:
    job: Job
    folder: Path
    pid: int | None = None
    began: float = 0
    peak_bytes: int = 0
    limit: str | None = None
    """The limit that it passed."""
    over_budget: bool = False
    """Whether that is the job's own limit of time or memory."""
    runtime_bytes: Callable[[], int] = int
    """Gives the resident memory of its runtime's process, if that has one of its own."""
    _family: list[psutil.Process] = field(default_factory=list)
    _listed: float = -_FAMILY_INTERVAL

    def started(self, pid: int) -> None:
        self.began, self.pid = time.monotonic(), pid

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began if self.pid else 0

    def processes(self, pid: int) -> list[psutil.Process]:
        """Return the job's process and those of its descendants that were there a moment ago."""
        if self.seconds > self._listed + _FAMILY_INTERVAL:
            self._family, self._listed = family(pid), self.seconds
            if self.runtime_bytes() > (most := self.job.memory_gib + _RUNTIME_GIB) * GIB:
                self.limit, self.over_budget = Obstacle.MEMORY.named(most), True
        return [process for process in self._family if process.is_running()]

    def saw(self, resident_bytes: int) -> None:
        self.peak_bytes = max(self.peak_bytes, resident_bytes)
        if self.peak_bytes > self.job.memory_gib * GIB:
            self.limit = Obstacle.MEMORY.named(self.job.memory_gib)
            self.over_budget = True


class Watchdog:
    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._watches: set[Watch] = set()
        self._slowdown = slowdown()
        threading.Thread(target=self._patrol, daemon=True).start()

    @contextmanager
    def watching(self, job: Job, folder: Path) -> Iterator[Watch]:
        watch = Watch(job, folder)
        self._watches.add(watch)
        try:
            yield watch
        except KeyboardInterrupt:  # the engine may go on to other jobs
            kill(family(watch.pid) if watch.pid else [])
            raise
        finally:
            self._watches.discard(watch)

    def kill_all(self) -> None:
        """Kill every job, and give their threads a moment to clear up after them."""
        deadline = time.monotonic() + 3
        while (watches := list(self._watches)) and time.monotonic() < deadline:
            kill(process for watch in watches if watch.pid for process in family(watch.pid))
            time.sleep(0.01)

    def _patrol(self) -> None:
        while not self._stopping.wait(_INTERVAL):
            for watch in list(self._watches):
                # Most jobs end sooner than this, and their peak is checked when they do.
                if watch.pid and watch.seconds > _INTERVAL:
                    self._check(watch, watch.pid)

    def _check(self, watch: Watch, pid: int) -> None:
        with suppress(psutil.Error, OSError):  # it ended as we looked
            if watch.seconds > watch.job.seconds * self._slowdown:
                watch.limit = Obstacle.TIME.named(watch.job.seconds)
                watch.over_budget = True
            watch.saw(sum(process.memory_info().rss for process in watch.processes(pid)))
            if sum((watch.folder / n).stat().st_size for n in ("stdout", "stderr")) > MOST_OUTPUT:
                watch.limit = Obstacle.OUTPUT.named(MOST_OUTPUT // GIB)
        if watch.limit:
            kill(family(pid))
