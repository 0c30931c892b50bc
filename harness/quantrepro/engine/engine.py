"""The engine under every front: it runs a job on a stack and says what it saw."""

import json
import os
import re
import shutil
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from quantrepro.cache import Cache
from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.core.progress import Progress, silent
from quantrepro.engine.bytecode import compile_modules
from quantrepro.engine.collecting import collect, lines_of
from quantrepro.engine.job import Job, slowdown
from quantrepro.engine.memory import reserved
from quantrepro.engine.processes import Exit, ForkServer, ServerDied, run_fresh
from quantrepro.engine.runtime_processes import Loan, RuntimeProcesses
from quantrepro.engine.sandbox import Sandbox, clear_away, status_inside
from quantrepro.engine.watchdog import Watchdog
from quantrepro.guest.bytecode import UNCOMPILED_FILE
from quantrepro.guest.jobs import import_quantizer
from quantrepro.judge.observation import Observation, Stage
from quantrepro.stacks.making import Stacks
from quantrepro.stacks.overlays import as_given
from quantrepro.stacks.stack import Environment, Stack

_MISSING_FILE = ("ImportError", "ModuleNotFoundError", "FileNotFoundError", "SyntaxError")
LEAST_IMPORT_SECONDS = 30
"""A stack's first import compiles its bytecode, which takes longer than some trials are given."""


class Engine(AbstractContextManager["Engine"]):
    """Safe to use from many threads. Closing it ends every process that it started."""

    def __init__(
        self, *, fork: bool = True, progress: Progress = silent, preload: Sequence[str] = ()
    ) -> None:
        """A release's fork server also imports those modules in `preload` that it has."""
        self._preload = preload
        self.cache = Cache()
        self.stacks = Stacks(self.cache, progress)
        self.progress = progress
        self._fork = fork and hasattr(os, "fork")
        self._servers: dict[Stack, ForkServer] = {}
        self._sandbox: Sandbox | None = None
        self._imports: dict[Stack, Observation] = {}
        self._lock, self._importing = threading.Lock(), threading.Lock()
        self._watchdog = Watchdog(self.cache.stopping)
        self._runtimes = RuntimeProcesses(self.cache)

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self.cache.stopping.set()
        self.stacks.uv.stop()
        for stack in list(self._servers):
            self.release(stack)
        self._runtimes.close()
        self._watchdog.kill_all()
        self.cache.close()

    def observe(self, stack: Stack, job: Job) -> Observation:
        """Raises `NotInstallable` or `NoAnswer` if the stack could not be made, or is damaged.

        Raises `BadInput` for a folder or an environment whose quantizer does not import.
        """
        self.require_quantizer(stack)
        return self._observe_somehow(stack, job)

    def require_quantizer(self, stack: Stack) -> None:
        """A wheel that does not import fails its gate, but an edit that does not is a slip."""
        if not (stack.overlay or stack.interpreter):
            return
        given = as_given(stack.on_cpu)
        with self._importing:
            if given not in self._imports:
                self._imports[given] = self._observe_somehow(given, Job(import_quantizer))
        seen = self._imports[given]
        if seen.limit:
            raise NoAnswer(seen.limit)
        if seen.trouble:
            raise BadInput(_why_no_import(given, seen))

    def _observe_somehow(self, stack: Stack, job: Job) -> Observation:
        environment = self.stacks.get(stack)
        try:
            with reserved(self.cache, job.memory_gib):
                fork = self._fork and not (job.fresh or job.downloads or job.confined)
                # Where the server dies under a job, or cannot import, a fresh process decides.
                seen = self._with_runtime(environment, job, fork=True) if fork else None
                seen = seen or self._with_runtime(environment, job, fork=False)
        except OSError as error:
            self.cache.raise_if_cancelled()
            raise NoAnswer(f"the trial could not be started: {error}") from error
        self.cache.raise_if_cancelled()  # a job that closing killed is no observation
        assert seen
        missing = seen.failure and seen.failure.type in _MISSING_FILE
        if not fork or missing or (seen.ending and seen.stage in (Stage.SET_UP, Stage.IMPORT)):
            self.stacks.check(stack)
        return seen

    def sandbox(self) -> Sandbox:
        """Raises `BadInput` where no job can be confined."""
        self._sandbox = self._sandbox or Sandbox(self.cache, self.progress)
        return self._sandbox

    def warm(self, stack: Stack) -> None:
        """Start a stack's fork server ahead of its first job."""
        if self._fork:
            self._server(self.stacks.get(stack))

    def release(self, stack: Stack) -> None:
        """Free the memory of a stack's fork server. The next job starts another."""
        with self._lock:
            server = self._servers.pop(stack, None)
        if server:
            server.close()

    def _with_runtime(
        self, environment: Environment, job: Job, *, fork: bool
    ) -> Observation | None:
        """Lend the job its runtime's process, if it has another runtime than the CPU."""
        if not (launch := environment.launch):
            return self._observe(environment, job, None, fork=fork)
        patient = replace(job, seconds=job.seconds * launch.slowdown)
        with self._runtimes.lent(environment.stack.label, launch, fresh=job.fresh) as loan:
            seen = self._observe(environment, patient, loan, fork=fork)
        if seen and seen.signal and loan.was_used:  # an earlier job may have spoilt its memory
            if job.outbox:
                shutil.rmtree(job.outbox, ignore_errors=True)
            return self._with_runtime(environment, replace(job, fresh=True), fork=fork)
        if seen:
            seen.runtime, seen.hardware = environment.stack.runtime, loan.hardware
            seen.limit = seen.limit or loan.lost
        return seen

    def _observe(
        self, environment: Environment, job: Job, loan: Loan | None, *, fork: bool
    ) -> Observation | None:
        self.cache.raise_if_cancelled()
        if job.confined:
            return self._observe_confined(environment, job)
        with self.cache.folder() as folder, self._watchdog.watching(job, folder) as watch:
            _write_job(job, environment.stack, folder, loan)
            if loan:
                loan.stderr, watch.runtime_bytes = folder / "stderr", loan.resident_bytes
            if not fork:
                ended = run_fresh(environment, job, folder, watch.started)
                return collect(environment, watch, ended)
            server, seconds = self._server(environment), max(job.seconds, LEAST_IMPORT_SECONDS)
            if not server.wait_until_ready(seconds * slowdown()):
                name = environment.stack.name
                limit = f"importing {name} passed its limit of {seconds:g} s"
                return Observation(limit=limit, over_budget=True)
            try:
                return collect(environment, watch, server.run(folder, watch.started))
            except ServerDied:
                return None

    def _observe_confined(self, environment: Environment, job: Job) -> Observation:
        with self.cache.folder() as folder:
            try:
                _write_job(job, environment.stack, folder, None)
                wrapper = self.sandbox().prepare(environment, folder, job.files)
                with self._watchdog.watching(job, folder) as watch:
                    status = run_fresh(environment, job, folder, watch.started, wrapper).status
                    seen = collect(environment, watch, Exit(status_inside(status)))
                uncompiled = lines_of(folder / UNCOMPILED_FILE)
            finally:
                clear_away(folder)
        if seen.exit_status and seen.stage == Stage.SET_UP:
            seen.limit = seen.limit or f"the sandbox did not start: {seen.stderr.strip()[-300:]}"
        compile_modules(environment, uncompiled)
        return seen

    def _server(self, environment: Environment) -> ForkServer:
        with self._lock:
            self.cache.raise_if_cancelled()
            server = self._servers.get(environment.stack)
            if server and server.was_ready and not server.alive:
                server.close()
                server = None
            if server is None:
                server = ForkServer(environment, self.cache.scratch, self._preload)
                self._servers[environment.stack] = server
            return server


def _why_no_import(stack: Stack, seen: Observation) -> str:
    traceback = seen.failure.traceback.splitlines() if seen.failure else []
    places = [line for line in traceback if line.startswith('  File "') and "onnxruntime" in line]
    where = re.sub(r'^.*[/\\](?=onnxruntime[/\\])|"|, in <module>', "", "".join(places[-1:]))
    problem = f"{seen.failure.type}: {seen.failure.message}" if seen.failure else seen.trouble
    over = f" over ORT {stack.ort}" if stack.overlay else ""
    hint = " To lay it over another release, write FOLDER@RELEASE." if stack.overlay else ""
    return (
        f"The quantizer of {stack.origin} does not import{over}, so nothing was run.{hint}\n"
        + ": ".join(filter(None, [where, problem]))
    )


def _write_job(job: Job, stack: Stack, folder: Path, loan: Loan | None) -> None:
    files = str(job.files) if job.files and not job.confined else None
    call = [job.call.__module__, job.call.__name__]
    request: dict[str, object] = {"call": call, "arguments": job.arguments, "files": files}
    request |= {"runtime": stack.runtime, "link": loan and loan.link}
    (folder / "job.json").write_text(json.dumps(request))
