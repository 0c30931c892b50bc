"""One job, in a process and a folder of its own.

The host puts `job.json` in the folder. The worker adds `stdout`, `stderr`, the working folder
`work` and, if it lives to the end, `outcome.json`.
"""

from __future__ import annotations

import errno
import faulthandler
import importlib
import json
import os
import random
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from quantrepro.guest import system
from quantrepro.guest.outcomes import Mismatch, Unsupported

_LONGEST_TEXT = 20_000


def work(folder: Path) -> NoReturn:
    status = 1
    try:
        job = json.loads((folder / "job.json").read_bytes())
        _isolate(folder)
        me = os.getpid()
        outcome = _perform(job)
        if os.getpid() == me:  # and not a fork of the job's own, falling off its end
            for stream in (sys.stdout, sys.stderr):
                with suppress(ValueError):  # the job closed it
                    stream.flush()
            (folder / "outcome.json").write_text(json.dumps(outcome))
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _isolate(folder: Path) -> None:
    system.die_with_parent()
    system.adopt_orphans()
    system.forbid_core_dumps()
    redirections = [(os.devnull, os.O_RDONLY)]
    redirections += [(str(folder / n), os.O_WRONLY | os.O_APPEND) for n in ("stdout", "stderr")]
    for descriptor, (path, flags) in enumerate(redirections):
        opened = os.open(path, flags | os.O_CREAT, 0o666)
        os.dup2(opened, descriptor)
        os.close(opened)
    faulthandler.enable()
    (folder / "work").mkdir(exist_ok=True)
    os.chdir(folder / "work")
    for name in ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"):
        os.environ[name] = str(folder)
    tempfile.tempdir = None
    random.seed()
    if "numpy.random" in sys.modules:  # every fork would otherwise draw the same numbers
        sys.modules["numpy.random"].seed()


def _perform(job: dict[str, Any]) -> dict[str, Any]:
    outcome: dict[str, Any] = {"notes": {}}
    try:
        if job["files"]:
            system.copy_files(Path(job["files"]), Path.cwd())
        module, function = job["call"].split(":")
        getattr(importlib.import_module(module), function)(outcome["notes"], **job["arguments"])
    except Unsupported as error:
        outcome["unsupported"] = _text(str(error))
    except BaseException as error:
        outcome["failure"] = describe(error)
        if isinstance(error, MemoryError) or "bad_alloc" in str(error):
            outcome["limit"] = "it ran out of memory"
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            outcome["limit"] = "the disk is full"
    return {**outcome, "peak_bytes": system.peak_bytes()}


def describe(error: BaseException) -> dict[str, Any]:
    """An exception as JSON, without the frames that only got the job started."""
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__") in _STARTERS:
        frames = frames.tb_next
    return {
        "type": type(error).__name__,
        "message": _text(str(error)),
        "functions": [frame.f_code.co_name for frame, _ in traceback.walk_tb(frames)],
        "traceback": _text("".join(traceback.format_exception(type(error), error, frames))),
        "wrong_numbers": error.symptom if isinstance(error, Mismatch) else None,
    }


_STARTERS = (__name__, "quantrepro.guest.jobs", "contextlib")


def _text(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}\n[…]\n{text[-_LONGEST_TEXT // 2 :]}"
    return text.encode(errors="replace").decode()  # a lone surrogate is not JSON
