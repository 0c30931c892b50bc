"""Following a job through its stages, and noting in its record how it ended."""

from __future__ import annotations

import dis
import errno
import faulthandler
import json
import os
import sys
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Iterator, Sequence

from quantrepro.guest import system
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.flaws import IgnoredOption
from quantrepro.judge.observation import Failure, Observation, Origin, Stage

_LONGEST_TEXT = 20_000
_STARTERS = ("quantrepro.guest.worker", "quantrepro.guest.jobs", "contextlib")
_TRANSFORMING = ("onnxruntime.quantization", "onnxruntime.tools", "onnxruntime.transformers")


@dataclass
class _Progress:
    """How far the process has got. The host reads these fields of `Observation` after a crash."""

    stage: Stage = Stage.SET_UP
    in_reference: bool = False
    reference_shapes: int = 0
    reference_bytes: int = 0
    all_zero: bool = False


_PROGRESS_FIELDS = tuple(each.name for each in fields(_Progress))
_progress, _progress_of = _Progress(), attrgetter(*_PROGRESS_FIELDS)
_progress_files: list[int] = []
_slowdown = [1.0]


class Unsupported(Exception):
    """This release lacks something that the scenario needs."""


class OtherPlatform(Unsupported):
    """The scenario runs only on another system or family of CPUs."""


class UnreadOption(Unsupported):
    def __init__(self, option: str) -> None:
        super().__init__(f"this release ignores the extra option {option}")
        self.option = option


class RuntimeRaised(Exception):
    """An exception in a runtime's own process, which is noted as it was there."""

    def __init__(self, type: str, message: str, functions: list[str]) -> None:
        super().__init__(message)
        self.type, self.functions = type, tuple(functions)


class RuntimeEnded(Exception):
    """A runtime's process died of a signal, or was ended after it had hung for so many seconds."""

    def __init__(self, signal: str | None, hung_for: float | None, during: Sequence[str]) -> None:
        super().__init__(f"killed by {signal}" if signal else "it hangs")
        self.signal, self.hung_for, self.circumstances = signal, hung_for, during


class NothingQuantized(Exception):
    """The quantizer returned without quantizing, which would make any comparison pass."""


class UnfitReference(Exception):
    """The reference ran, but nothing can be compared with what it gave."""


class Mismatch(AssertionError):
    """A comparison failed. `symptom` names what it found, or the `WrongNumbers` it looked for."""

    def __init__(self, message: str, symptom: str | None = None, *, by_judge: bool = False) -> None:
        super().__init__(message)
        self.symptom, self.by_judge = symptom, by_judge


class OptionIgnored(AssertionError):
    def __init__(self, ignored: IgnoredOption) -> None:
        super().__init__(str(ignored))
        self.ignored = ignored


def new_record(runtime: str = CPU.name) -> Observation:
    """Return the record of a trial that starts now, in a process that may have run others."""
    vars(_progress).update(vars(_Progress()))
    return Observation(stage=Stage.SET_UP, runtime=runtime)


def slow_down(factor: float) -> None:
    """Let every `time_limit` of this process last so many times as long."""
    _slowdown[0] = factor


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """End the process if the block takes longer, even in native code, and print where it was."""
    if seconds:
        faulthandler.dump_traceback_later(seconds * _slowdown[0], exit=True, file=2)
    try:
        yield
    finally:
        if seconds:
            faulthandler.cancel_dump_traceback_later()


@contextmanager
def stage(entered: Stage) -> Iterator[None]:
    """Note what the job is doing. An exception belongs to the innermost stage that it leaves."""
    before, _progress.stage = _progress.stage, entered
    _save_progress()
    try:
        yield
    except BaseException as error:
        vars(error).setdefault("_raised_in", (entered, _progress.in_reference))
        raise
    finally:
        _progress.stage = before
        _save_progress()


@contextmanager
def running_reference() -> Iterator[None]:
    _progress.in_reference = True
    try:
        with stage(Stage.RUN):
            yield
    finally:
        _progress.in_reference = False
        _save_progress()


@contextmanager
def noting_memory(record: Observation) -> Iterator[None]:
    """Note the most memory that the process holds within the block, as the quantizer's."""
    record.peak_bytes = max(record.peak_bytes, system.peak_bytes())
    measurable = system.forget_peak()
    yield
    record.quantizer_bytes = system.peak_bytes() if measurable else 0


def reference_passed(record: Observation, shapes: int, all_zero: bool) -> None:
    """Note where the reference's part of file descriptor 2 ends."""
    sys.stderr.flush()
    written = os.fstat(2).st_size
    for each in (record, _progress):
        each.reference_shapes, each.reference_bytes, each.all_zero = shapes, written, all_zero
    _save_progress()


def note_failure(
    record: Observation,
    error: BaseException,
    origin: Origin | None = None,
    outside: Stage = Stage.SET_UP,
) -> None:
    """Note the exception that ends the job. It belongs to `outside` if it left no stage."""
    record.refusal = _refusal(error.__context__ if isinstance(error, Unsupported) else error)
    if isinstance(error, Unsupported):
        record.unsupported = _shortened(str(error))
        record.other_platform = isinstance(error, OtherPlatform)
        record.unread_option = error.option if isinstance(error, UnreadOption) else None
        return
    record.stage, record.in_reference = vars(error).get("_raised_in", (outside, False))
    if isinstance(error, RuntimeEnded):
        record.signal, record.runtime_hung_for = error.signal, error.hung_for
        record.circumstances += error.circumstances
        return
    record.failure = failure_from(error, origin)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        record.limit = "the disk is full"


def failure_from(error: BaseException, origin: Origin | None) -> Failure:
    if isinstance(error, RuntimeRaised):
        said = _shortened(str(error))
        lacks_memory = "bad_alloc" in said
        return Failure(
            error.type, said, error.functions, f"{error.type}: {said}", out_of_memory=lacks_memory
        )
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
        by_judge=isinstance(error, Mismatch) and error.by_judge,
        ignored=error.ignored if isinstance(error, OptionIgnored) else None,
        missing_module=_missing_module(error),
    )


def _missing_module(error: BaseException | None) -> str:
    """ORT raises an ImportError of its own from some."""
    if isinstance(error, ModuleNotFoundError):
        return (error.name or "").partition(".")[0]
    return _missing_module(error.__context__) if isinstance(error, ImportError) else ""


def _refusal(error: BaseException | None) -> str | None:
    """Return the message, if it is a sentence that a statement of ORT's own Python raised."""
    frames = error.__traceback__ if error else None
    while frames and frames.tb_next:
        frames = frames.tb_next
    if not frames or len(str(error).split()) < 3:
        return None
    frame = frames.tb_frame
    is_raise = dis.opname[frame.f_code.co_code[frames.tb_lasti]] == "RAISE_VARARGS"
    by_quantizer = str(frame.f_globals.get("__name__")).startswith(_TRANSFORMING)
    return _shortened(str(error)) if is_raise and by_quantizer else None


def save_progress_in(path: Path) -> None:
    """From now on keep the stage in a file, where the host finds it after a crash."""
    _progress_files.append(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666))
    _save_progress()


def _save_progress() -> None:
    for descriptor in _progress_files:
        with suppress(OSError):  # the job closed it
            os.lseek(descriptor, 0, os.SEEK_SET)
            os.write(descriptor, _progress_line(_progress_of(_progress)))


@lru_cache(maxsize=64)
def _progress_line(values: tuple[object, ...]) -> bytes:
    """A hunt changes its stage dozens of times for each graph."""
    return json.dumps(dict(zip(_PROGRESS_FIELDS, values))).ljust(160).encode()


def _shortened(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}\n[…]\n{text[-_LONGEST_TEXT // 2 :]}"
    return text.encode(errors="replace").decode()  # a lone surrogate is not JSON
