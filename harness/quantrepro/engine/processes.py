"""The two ways to start a job's process: a fork of a warm server, or a fresh interpreter."""

import json
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

import psutil

from quantrepro.engine.job import HUGE_PAGES, Job, worker_command, worker_variables
from quantrepro.stacks.stack import HOST, Environment

_MARK = "QUANTREPRO_JOB"
"""The variable by which a job's descendants are found when no server is left to reap them."""


class Exit(NamedTuple):
    status: int
    """Negative for a signal. On Windows, a crash has the code of its exception."""
    peak_bytes: int = 0


class ServerDied(Exception):
    """The fork server went away, so the job's own fate is unknown."""


def run_fresh(
    environment: Environment,
    job: Job,
    folder: Path,
    started: Callable[[int], None],
    wrapper: Sequence[str] = (),
) -> Exit:
    with (folder / "stderr").open("ab") as stderr:
        process = subprocess.Popen(
            [*wrapper, *worker_command(environment, "work", str(folder))],
            env={
                **worker_variables(environment, downloads=job.downloads),
                **(HUGE_PAGES if job.huge_pages else {}),
                _MARK: str(folder),
            },
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=stderr,
            stderr=stderr,
            # So that Ctrl-C reaches only the host, and is never taken for the job's own failure.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    started(process.pid)
    status = process.wait()
    _kill_marked(str(folder))
    return Exit(status)


class ForkServer:
    """The host's end of `guest.server`. Any number of threads may run jobs on it at once."""

    def __init__(
        self, environment: Environment, folder: Path, optional: Sequence[str] = ()
    ) -> None:
        own = ["onnxruntime.quantization", *(f"{module}?" for module in optional)]
        preload = ["numpy.random", "onnx", *(["onnx.parser"] if environment.stack == HOST else own)]
        self._mark = f"{folder}:{os.urandom(8).hex()}"
        self._process = subprocess.Popen(
            worker_command(environment, "serve", *preload),
            env={**worker_variables(environment), _MARK: self._mark},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.was_ready = False
        self.alive = True
        self._closing = False
        self._began, self._settled = time.monotonic(), threading.Event()
        self._waiting: dict[str, SimpleQueue[dict[str, Any] | None]] = {}
        self._lock = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def wait_until_ready(self, seconds: float) -> bool:
        """Return whether its imports ended, well or not, within this long of its start."""
        return self._settled.wait(max(self._began + seconds - time.monotonic(), 0))

    def run(self, folder: Path, started: Callable[[int], None]) -> Exit:
        replies: SimpleQueue[dict[str, Any] | None] = SimpleQueue()
        with self._lock:
            if self._closing or not self.alive:
                raise ServerDied
            self._waiting[str(folder)] = replies
            assert self._process.stdin
            with suppress(BrokenPipeError):  # the reader will say so
                os.write(self._process.stdin.fileno(), json.dumps(str(folder)).encode() + b"\n")
        while reply := replies.get():
            if "status" in reply:
                del self._waiting[str(folder)]
                return Exit(reply["status"], reply["peak_bytes"])
            started(reply["pid"])
        raise ServerDied

    def close(self) -> None:
        """End the server, which first kills whatever it still runs."""
        with self._lock:
            self._closing = True
            assert self._process.stdin
            self._process.stdin.close()
        if not self.was_ready:
            self._process.kill()
        self._reader.join()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for reply in map(json.loads, lines):
                self.was_ready = True
                self._settled.set()
                if "folder" in reply:
                    self._waiting[reply["folder"]].put(reply)
        if self._process.wait() and self.was_ready:
            _kill_marked(self._mark)
        with self._lock:
            self.alive = False
            self._settled.set()
            for replies in list(self._waiting.values()):
                replies.put(None)


def family(pid: int) -> list[psutil.Process]:
    """Return a process and its descendants, or nothing if it has gone."""
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _kill_marked(mark: str) -> None:
    def marked(pid: int) -> list[psutil.Process]:
        with suppress(psutil.Error, OSError):
            if (process := psutil.Process(pid)).environ().get(_MARK) == mark:
                return [process]
        return []

    while left := [process for pid in psutil.pids() for process in marked(pid)]:
        kill(left)
