"""Filling in the observation of the job that this process runs: its stages, and its end."""

from __future__ import annotations

import errno
import faulthandler
import json
import os
import sys
import traceback
from contextlib import contextmanager, suppress
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Iterator

from quantrepro.judge.observation import Failure, Observation, Origin, Stage

SEEN = Observation(stage=Stage.SET_UP)

_LONGEST_TEXT = 20_000
_STARTERS = ("quantrepro.guest.worker", "quantrepro.guest.jobs", "contextlib")
_PROGRESS_FIELDS = ("stage", "in_reference", "reference_shapes", "reference_bytes", "all_zero")
_progress_of = attrgetter(*_PROGRESS_FIELDS)
_progress_files: list[int] = []


class Unsupported(Exception):
    """This release lacks something that the scenario needs."""


class NothingQuantized(Exception):
    """The quantizer returned without quantizing, which would make any comparison pass."""


class UnfitReference(Exception):
    """The reference ran, but nothing can be compared with what it gave."""


class Mismatch(AssertionError):
    """A comparison failed. `symptom` describes the `WrongNumbers` that it was looking for."""

    def __init__(self, message: str, symptom: str | None = None) -> None:
        super().__init__(message)
        self.symptom = symptom


class OptionIgnored(AssertionError):
    """The quantizer took an option, and did not do what it says."""


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """End the process if the block takes longer, even in native code, and print where it was."""
    if seconds:
        faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        if seconds:
            faulthandler.cancel_dump_traceback_later()


@contextmanager
def stage(entered: Stage) -> Iterator[None]:
    """Note what the job is doing. An exception belongs to the innermost stage that it leaves."""
    before, SEEN.stage = SEEN.stage, entered
    _save_progress()
    try:
        yield
    except BaseException as error:
        vars(error).setdefault("_raised_in", (entered, SEEN.in_reference))
        raise
    finally:
        SEEN.stage = before
        _save_progress()


@contextmanager
def running_reference() -> Iterator[None]:
    SEEN.in_reference = True
    try:
        with stage(Stage.RUN):
            yield
    finally:
        SEEN.in_reference = False
        _save_progress()


def reference_passed(shapes: int, all_zero: bool) -> None:
    """Note where the reference's part of file descriptor 2 ends."""
    sys.stderr.flush()
    SEEN.reference_shapes, SEEN.reference_bytes = shapes, os.fstat(2).st_size
    SEEN.all_zero = all_zero
    _save_progress()


def note_failure(
    error: BaseException, origin: Origin | None = None, outside: Stage = Stage.SET_UP
) -> None:
    """Note the exception that ends the job. It belongs to `outside` if it left no stage."""
    if isinstance(error, Unsupported):
        SEEN.unsupported = _shortened(str(error))
        return
    SEEN.stage, SEEN.in_reference = vars(error).get("_raised_in", (outside, False))
    SEEN.failure = failure_from(error, origin)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        SEEN.limit = "the disk is full"


def failure_from(error: BaseException, origin: Origin | None) -> Failure:
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__") in _STARTERS:
        frames = frames.tb_next
    return Failure(
        type(error).__name__,
        _shortened(str(error)),
        tuple(frame.f_code.co_name for frame, _ in traceback.walk_tb(frames)),
        _shortened("".join(traceback.format_exception(type(error), error, frames))),
        error.symptom if isinstance(error, Mismatch) else None,
        origin or Origin(),
        out_of_memory=isinstance(error, MemoryError) or "bad_alloc" in str(error),
    )


def save_progress_in(path: Path) -> None:
    """From now on keep the stage in a file, where the host finds it after a crash."""
    _progress_files.append(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666))
    _save_progress()


def _save_progress() -> None:
    for descriptor in _progress_files:
        with suppress(OSError):  # the job closed it
            os.lseek(descriptor, 0, os.SEEK_SET)
            os.write(descriptor, _progress_line(_progress_of(SEEN)))


@lru_cache(maxsize=64)
def _progress_line(values: tuple[object, ...]) -> bytes:
    """A hunt changes its stage dozens of times for each graph."""
    return json.dumps(dict(zip(_PROGRESS_FIELDS, values))).ljust(160).encode()


def _shortened(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}\n[…]\n{text[-_LONGEST_TEXT // 2 :]}"
    return text.encode(errors="replace").decode()  # a lone surrogate is not JSON
