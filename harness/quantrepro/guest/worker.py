"""One job, in a process and a folder of its own.

The host puts `job.json` in the folder. The worker adds `stdout`, `stderr`, the working folder
`work`, `progress.json`, `imports` and, if it lives to the end, `observation.json`.
"""

from __future__ import annotations

import faulthandler
import importlib
import inspect
import json
import os
import random
import sys
import tempfile
import traceback
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

from quantrepro.guest import system
from quantrepro.guest.bytecode import note_uncompiled
from quantrepro.guest.import_log import IMPORTS_FILE, watch_imports
from quantrepro.guest.observing import new_record, note_failure, save_progress_in, slow_down
from quantrepro.guest.runtimes.remote import Link, connect
from quantrepro.judge.observation import Observation


def work(folder: Path) -> NoReturn:
    status = 1
    try:
        job = json.loads((folder / "job.json").read_bytes())
        _isolate(folder)
        save_progress_in(folder / "progress.json")
        me = os.getpid()
        imports = watch_imports(str(folder / IMPORTS_FILE))
        record = _perform(job)
        imports.note()
        note_uncompiled(folder)
        if os.getpid() == me:  # and not a fork of the job's own, falling off its end
            for stream in (sys.stdout, sys.stderr):
                with suppress(ValueError):  # the job closed it
                    stream.flush()
            (folder / "observation.json").write_text(json.dumps(asdict(record)))
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _isolate(folder: Path) -> None:
    system.die_with_parent()
    system.adopt_orphans()
    system.crash_quietly()
    redirections = [(os.devnull, os.O_RDONLY)]
    redirections += [(str(folder / n), os.O_WRONLY | os.O_APPEND) for n in ("stdout", "stderr")]
    for descriptor, (path, flags) in enumerate(redirections):
        # In text mode, Windows would silence ORT's log at its first character outside ASCII.
        opened = os.open(path, flags | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
        os.dup2(opened, descriptor)
        os.close(opened)
    faulthandler.enable()
    (folder / "work").mkdir(exist_ok=True)
    os.chdir(folder / "work")
    for name in ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"):
        os.environ[name] = str(folder)
    if sys.platform == "win32":  # which has no other way to say who the user is
        os.environ.update(APPDATA=str(folder), LOCALAPPDATA=str(folder), USERNAME="quantrepro")
    tempfile.tempdir = None
    random.seed()
    if "numpy.random" in sys.modules:  # every fork would otherwise draw the same numbers
        sys.modules["numpy.random"].seed()


def _perform(job: dict[str, Any]) -> Observation:
    """A job's function is given the record to fill in, if it has the parameter `record`."""
    record = new_record(job["runtime"])
    try:
        if job["link"]:
            connect(link := Link(*job["link"]))
            slow_down(link.slowdown)
        if job["files"]:
            system.copy_files(Path(job["files"]), Path.cwd())
        function = getattr(importlib.import_module(job["call"][0]), job["call"][1])
        more = {"record": record} if "record" in inspect.signature(function).parameters else {}
        record.returned = function(**job["arguments"], **more)
    except BaseException as error:
        note_failure(record, error)
    record.peak_bytes = max(record.peak_bytes, system.peak_bytes())
    return record
