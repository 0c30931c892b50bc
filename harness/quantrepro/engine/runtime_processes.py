"""The processes of runtimes other than the CPU, which start once and are lent to job after job.

A job has its process to itself, and talks to it through this module. So a crash or a hang is seen
from outside, and put to the job as a reply. Such a process is never used again.
"""

import math
import os
import secrets
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, Listener
from pathlib import Path
from shutil import rmtree
from typing import Any

import psutil

from quantrepro.cache import Cache
from quantrepro.core.errors import NoAnswer, NotInstallable, NoWheel, Stopped
from quantrepro.core.text import one_line
from quantrepro.engine.crashes import outside_cause, signal_of
from quantrepro.engine.job import emulator, slowdown, worker_variables
from quantrepro.engine.processes import family, kill
from quantrepro.guest.runtimes import CPU_PROVIDER, wire
from quantrepro.guest.runtimes.remote import Link
from quantrepro.judge.placement import Hardware
from quantrepro.judge.streams import stream_text
from quantrepro.stacks.stack import Launch

_SECONDS_TO_START = 120
_MOST_IDLE = max(4, os.cpu_count() or 1)
_FAMILY_INTERVAL = 1
"""To list a process's descendants reads every process, which takes a tenth of a tiny trial."""
_MOST_BYTES_KEPT = 3 * 2**30
"""WebAssembly never gives memory back, so a process that has grown is not kept."""


class RuntimeProcess:
    def __init__(self, launch: Launch, scratch: Path) -> None:
        self.launch, self.jobs = launch, 0
        under = emulator() if launch.uses_this_cpu else []
        self.slowdown = launch.slowdown * (slowdown() if under else 1)
        self.ready: dict[str, Any] = {}
        """What it said of itself once it had started, or else how it died of starting."""
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        homes = dict.fromkeys(("HOME", "USERPROFILE"), str(self._folder))
        with (self._folder / "stderr").open("ab") as stderr:
            self._process = subprocess.Popen(
                [*under, *launch.command],
                env={**homes, **worker_variables(), **launch.variables},
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        self._read = 0
        self._family: list[psutil.Process] = []
        self._listed = -math.inf

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def resident_bytes(self) -> int:
        if (now := time.monotonic()) > self._listed + _FAMILY_INTERVAL:
            self._family, self._listed = family(self._process.pid), now
        sizes = [0]
        for each in self._family:
            with suppress(psutil.Error):
                sizes.append(each.memory_info().rss)
        return max(sizes)

    def wait_until_ready(self, name: str) -> None:
        """To crash as ORT is loaded is a symptom. Any other failure to start is raised."""
        if "died" in (hello := self._header(_SECONDS_TO_START)) or "hung" in hello:
            raise NoAnswer(f"{name} did not start: {one_line(self.printed()[-400:].decode())}")
        self.ready = self._header(_SECONDS_TO_START * self.slowdown)
        if "absent" in self.ready:
            raise NoWheel(f"{name} cannot run here: {self.ready['absent'].rstrip('.')}.")
        if "error" in self.ready:
            raise NotInstallable(
                f"{name} does not start: {one_line(self.ready['error']['message'])}"
            )
        if "hung" in self.ready or "lost" in self.ready:
            raise NoAnswer(f"{name} did not start: {self.ready.get('lost', 'it took too long')}")
        if "died" not in self.ready:
            self.printed()  # which is no job's doing

    def ask(self, request: bytes, patience: float) -> bytes:
        if "died" in self.ready:
            return wire.message({**self.ready, "at_start": True})
        assert self._process.stdin
        with suppress(OSError, ValueError):  # it has died, which reading will show
            wire.send(self._process.stdin, request)
        return self._reply(patience)

    def printed(self) -> bytes:
        """Return what it has written to standard error since this was last asked."""
        with suppress(OSError), (self._folder / "stderr").open("rb") as file:
            file.seek(self._read)
            self._read += len(text := file.read())
            return text
        return b""

    def kill(self) -> None:
        kill(family(self._process.pid))

    def close(self) -> None:
        self.kill()
        with suppress(OSError):
            self._process.communicate()
        rmtree(self._folder, ignore_errors=True)

    def _header(self, patience: float) -> dict[str, Any]:
        return wire.read_message(self._reply(patience))[0]

    def _reply(self, patience: float) -> bytes:
        hung = threading.Event()

        def give_up() -> None:
            hung.set()
            self.kill()

        (timer := threading.Timer(patience, give_up)).daemon = True
        timer.start()
        try:
            assert self._process.stdout
            with suppress(ValueError):  # it was closed meanwhile
                if reply := wire.receive(self._process.stdout):
                    return reply
        finally:
            timer.cancel()
        status = self._process.wait()
        if hung.is_set():
            return wire.message({"hung": patience})
        if cause := outside_cause(status):
            return wire.message({"lost": cause})
        return wire.message({"died": signal_of(status, "") or f"exit status {status}"})


class Loan:
    """One job's use of a runtime. If the process ends, the job's next request starts another."""

    def __init__(self, pool: "RuntimeProcesses", name: str, process: RuntimeProcess) -> None:
        self.process: RuntimeProcess | None = process
        self.launch, self.ready, self.was_used = process.launch, process.ready, process.jobs > 0
        self.slowdown = process.slowdown
        self.stderr: Path | None = None
        """The job's own file, to which what the runtime prints is added."""
        self.lost: str | None = None
        """What ended the runtime from outside, so that the job says nothing about it."""
        self.token, self.busy = secrets.token_hex(8), threading.Lock()
        self._pool, self._name = pool, name

    @property
    def hardware(self) -> Hardware:
        own = self.ready.get("hardware")
        return Hardware(*own) if own else self.launch.hardware

    @property
    def link(self) -> Link:
        return Link(
            *self._pool.address,
            self.token,
            provider=self.ready.get("provider", CPU_PROVIDER),
            has_float16=self.ready.get("has_float16", True),
            is_real_hardware=self.hardware.is_real,
            slowdown=self.slowdown,
        )

    def resident_bytes(self) -> int:
        return process.resident_bytes if (process := self.process) else 0

    def pass_on(self, request: bytes) -> bytes:
        try:
            process = self.process = self.process or self._pool.start(self._name, self.launch)
        except (NoAnswer, NotInstallable, OSError) as error:
            self.lost = str(error)
            return wire.message({"lost": self.lost})
        reply = process.ask(request, wire.read_message(request)[0]["patience"])
        if (printed := process.printed()) and self.stderr:
            with suppress(OSError), self.stderr.open("ab") as file:
                file.write(stream_text(printed).encode())
        header = wire.read_message(reply)[0]
        self.lost = self.lost or header.get("lost")
        if header.get("restart") or header.keys() & {"died", "hung", "lost"}:
            self.process = None
            self._pool.discard(process)
        return reply


class RuntimeProcesses:
    """Safe to use from many threads. Closing it ends every process."""

    def __init__(self, cache: Cache) -> None:
        self._cache, self._lock = cache, threading.Lock()
        self._all: set[RuntimeProcess] = set()
        self._idle: list[RuntimeProcess] = []
        self._loans: dict[str, Loan] = {}
        self._key = secrets.token_hex(16)
        self._listener: Listener | None = None

    @property
    def address(self) -> tuple[str, str]:
        """Where jobs connect, which is no network address, and the key that they need."""
        with self._lock:
            if not self._listener:
                self._listener = Listener(backlog=64, authkey=self._key.encode())
                threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()
            return str(self._listener.address), self._key

    @contextmanager
    def lent(self, name: str, launch: Launch, *, fresh: bool) -> Iterator[Loan]:
        """Raises `NoAnswer` or `NotInstallable` if the runtime does not start."""
        loan = Loan(self, name, (None if fresh else self._take(launch)) or self.start(name, launch))
        self._loans[loan.token] = loan
        try:
            yield loan
        finally:
            del self._loans[loan.token]
            self._take_back(loan)

    def start(self, name: str, launch: Launch) -> RuntimeProcess:
        with self._lock:
            self._cache.raise_if_cancelled()
            self._all.add(process := RuntimeProcess(launch, self._cache.scratch))
        try:
            process.wait_until_ready(name)
        except BaseException:
            self.discard(process)
            raise
        return process

    def discard(self, process: RuntimeProcess) -> None:
        with self._lock:
            self._all.discard(process)
        process.close()

    def close(self) -> None:
        with self._lock:
            everything, idle, self._idle = list(self._all), self._idle, []
        for process in everything:
            process.kill()  # whoever waits for it clears up
        for process in idle:
            self.discard(process)
        if self._listener:
            with suppress(OSError):
                self._listener.close()

    def _take(self, launch: Launch) -> RuntimeProcess | None:
        with self._lock:
            for process in reversed(self._idle):
                if process.launch == launch and process.is_alive:
                    self._idle.remove(process)
                    return process
        return None

    def _take_back(self, loan: Loan) -> None:
        if not loan.busy.acquire(blocking=False):  # the job was stopped as it waited for a reply
            while not loan.busy.acquire(timeout=0.05):
                if process := loan.process:
                    process.kill()
        loan.stderr = None
        if loan.process and not self._cache.stopping.is_set():
            loan.pass_on(wire.message({"do": "reset", "patience": 10 * loan.slowdown}))
        if not (process := loan.process):
            return
        process.jobs += 1
        is_kept = process.resident_bytes < _MOST_BYTES_KEPT
        with self._lock:
            is_kept &= not self._cache.stopping.is_set()
            self._idle += [process] * is_kept
            unwanted, self._idle = self._idle[:-_MOST_IDLE], self._idle[-_MOST_IDLE:]
        for each in unwanted if is_kept else [process]:
            self.discard(each)

    def _accept(self, listener: Listener) -> None:
        while not self._cache.stopping.is_set():
            with suppress(OSError, EOFError, AuthenticationError):
                threading.Thread(target=self._serve, args=[listener.accept()], daemon=True).start()

    def _serve(self, job: Connection) -> None:
        with job, suppress(OSError, EOFError, KeyError, Stopped):
            loan = self._loans[job.recv_bytes().decode()]
            while True:
                request = job.recv_bytes()
                if not loan.busy.acquire(blocking=False):  # the job has ended
                    return
                try:
                    reply = loan.pass_on(request)
                finally:
                    loan.busy.release()
                job.send_bytes(reply)
