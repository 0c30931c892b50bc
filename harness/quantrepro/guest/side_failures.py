"""Failures that do not end a script: in a thread, in a child process, or under a test runner.

Every Python of the script's writes each to a file in the job's folder. pytest loads this module as
a plugin (PYTEST_DONT_REWRITE).
"""

from __future__ import annotations

import atexit
import importlib
import inspect
import multiprocessing.process
import multiprocessing.util
import os
import pickle
import sys
import sysconfig
import threading
import time
import unittest
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable

from quantrepro.guest.bytecode import note_uncompiled
from quantrepro.guest.import_log import IMPORTS_FILE, watch_calls, watch_imports
from quantrepro.guest.observing import failure_from
from quantrepro.guest.origins import origin_of
from quantrepro.judge.observation import Failure

_JOB = "QUANTREPRO_SCRIPT_JOB"
SKIPS = ("Skipped", "SkipTest")
_NO_FAILURES = ("SystemExit", "KeyboardInterrupt")
_SITECUSTOMIZE = """\
import runpy
runpy.run_path({boot!r})["import_quantrepro"]()
from quantrepro.guest.side_failures import watch_child
watch_child()
"""


def watch_script(job: Path) -> None:
    """Watch this process, and make any Python that it starts do the same."""
    for name in ("site", "failures"):
        (job / name).mkdir()
    boot = str(Path(__file__).with_name("boot.py"))
    (job / "site/sitecustomize.py").write_text(_SITECUSTOMIZE.format(boot=boot), encoding="utf-8")
    # On Windows, `python` starts the interpreter that the stack was made from, whatever PATH says.
    stack = [sysconfig.get_path("purelib")] if sys.platform == "win32" else []
    path = filter(None, [str(job / "site"), os.environ.get("PYTHONPATH"), *stack])
    os.environ.update({"PYTHONPATH": os.pathsep.join(path), _JOB: str(job)})
    os.environ.update(PYTEST_PLUGINS=__name__, PYTHONFAULTHANDLER="1")
    # A spawned process would inherit the worker's -I, and pass over PYTHONPATH.
    vars(multiprocessing.util)["_args_from_interpreter_flags"] = lambda: ["-X", "utf8"]
    _watch()


def watch_child() -> None:
    if _JOB in os.environ:
        watch_imports(os.path.join(os.environ[_JOB], IMPORTS_FILE))
        atexit.register(note_uncompiled, Path(os.environ[_JOB]))
        sys.excepthook = _noting(sys.excepthook, lambda _, error, __: error)
        _watch()


def side_failures(job: Path) -> list[Failure]:
    """Return them in the order in which they came."""
    return [pickle.loads(file.read_bytes()) for file in sorted(job.glob("failures/*.pickle"))]


def pytest_pyfunc_call(pyfuncitem: Any) -> bool | None:
    """Run an `async def` test, which pytest would skip or fail without a plugin."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    importlib.import_module("asyncio").run(test(**arguments))
    return True


def pytest_runtest_makereport(call: Any) -> None:
    _note(call.excinfo and call.excinfo.value)


def pytest_exception_interact(call: Any) -> None:
    if call.when == "collect":  # where pytest wraps an ImportError in its own
        error = call.excinfo.value
        _note(error.__cause__ if type(error).__name__ == "CollectError" else error)


def _watch() -> None:
    watch_calls(os.path.join(os.environ[_JOB], IMPORTS_FILE))
    threading.excepthook = _noting(threading.excepthook, lambda hooked: hooked.exc_value)
    for name in ("addError", "addFailure", "addExpectedFailure", "addSubTest"):
        method = getattr(unittest.TestResult, name)
        setattr(
            unittest.TestResult, name, _noting(method, lambda *given: given[-1] and given[-1][1])
        )
    result: Any = unittest.TestResult
    result.addSkip = _noting(result.addSkip, lambda *given: unittest.SkipTest(given[-1]))
    process: Any = multiprocessing.process.BaseProcess
    bootstrap = process._bootstrap

    def noting_bootstrap(self: Any, *arguments: Any, **options: Any) -> Any:
        def run(its_own: Callable[[], None] = self.run) -> None:
            try:
                its_own()
            except Exception as error:
                _note(error)
                raise

        self.run = run
        return bootstrap(self, *arguments, **options)

    process._bootstrap = noting_bootstrap


def _noting(hook: Callable[..., Any], error_in: Callable[..., Any]) -> Callable[..., Any]:
    def noting(*arguments: Any) -> Any:
        _note(error_in(*arguments))
        return hook(*arguments)

    return noting


def _note(error: BaseException | None) -> None:
    if not isinstance(error, BaseException) or type(error).__name__ in _NO_FAILURES:
        return
    job = Path(os.environ[_JOB])
    origin = origin_of(error, (job / "work").resolve())
    # A script may start `python -c` only to see whether something imports.
    if not (sys.argv[:1] == ["-c"] and isinstance(error, ImportError) and not origin.in_stack):
        unfinished = job / "failures" / f"{time.time_ns()}-{os.getpid()}"
        with suppress(OSError):
            unfinished.write_bytes(pickle.dumps(failure_from(error, origin), protocol=4))
            unfinished.rename(unfinished.with_suffix(".pickle"))
