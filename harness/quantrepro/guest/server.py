"""The fork server: it pays for a stack's imports once, and forks a worker for each job.

It reads one folder per line, as JSON. It writes a line when it is ready, and for each job one when
it has started and one when it and all its descendants are gone. When its input closes, as it does
however the host dies, it kills them all.

It never opens a session itself, so no worker inherits one.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import select
import signal
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from quantrepro.guest import system
from quantrepro.guest.worker import work

# With the last two, a job reaches its runtime's process.
_EVERY_JOB_NEEDS = (
    *("quantrepro.guest.jobs", "quantrepro.guest.checking"),
    *("multiprocessing.connection", "hmac"),
)


def serve(preload: list[str]) -> None:
    """A module whose name ends in `?` need not be there, or import."""
    if not system.forks_safely():
        return  # and the host starts a fresh interpreter for each job
    replies = os.dup(1)
    os.dup2(2, 1)  # what an import prints is no reply
    for module in (*_EVERY_JOB_NEEDS, *preload):
        with suppress(Exception) if module.endswith("?") else nullcontext():
            importlib.import_module(module.rstrip("?"))
    # Old onnx builds its table of operators on first use, which is a third of a tiny trial.
    importlib.import_module("onnx.defs").has("Identity")
    gc.freeze()  # or each worker's first collection would copy every page
    server = _Server(replies)
    try:
        server.loop()
    finally:
        server.kill_all()
        os._exit(0)


class _Server:
    def __init__(self, replies: int) -> None:
        self._replies = replies
        self._running: dict[int, str] = {}
        self._strangers = system.process_ids()
        self._woken, self._wake = os.pipe()
        system.adopt_orphans()

    def loop(self) -> None:
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._reply(ready=True)
        unread = b""
        while True:
            ready = select.select([0, self._woken], [], [])[0]
            if self._woken in ready:
                os.read(self._woken, 4096)
                self._reap()
            if 0 in ready:
                received = os.read(0, 65536)
                if not received:
                    return
                *lines, unread = (unread + received).split(b"\n")
                for line in lines:
                    self._fork(json.loads(line))

    def kill_all(self) -> None:
        while self._running:
            pid, _ = self._running.popitem()
            _kill(pid)
            os.waitpid(pid, 0)
        self._kill_orphans()

    def _fork(self, folder: str) -> None:
        pid = os.fork()
        if pid == 0:
            os.setsid()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for descriptor in (self._replies, self._woken, self._wake):
                os.close(descriptor)
            work(Path(folder))
        self._running[pid] = folder
        self._reply(folder=folder, pid=pid)

    def _reap(self) -> None:
        for pid in list(self._running):
            ended, status, usage = os.wait4(pid, os.WNOHANG)
            if ended:
                folder = self._running.pop(pid)
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(pid, signal.SIGKILL)
                self._kill_orphans()
                code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
                peak = usage.ru_maxrss * 1024
                self._reply(folder=folder, status=code, peak_bytes=peak)

    def _kill_orphans(self) -> None:
        """A worker adopts its own orphans while it lives, so ours are those of finished jobs."""
        while True:
            pids = system.process_ids()
            self._strangers &= pids
            suspects = pids - self._strangers - set(self._running)
            orphans = [pid for pid in suspects if system.is_my_child(pid)]
            if not orphans:
                return
            for pid in orphans:
                _kill(pid)
                os.waitpid(pid, 0)

    def _reply(self, **message: Any) -> None:
        os.write(self._replies, json.dumps(message).encode() + b"\n")


def _kill(pid: int) -> None:
    for kill in (os.kill, os.killpg):
        with suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
