"""What an export's script does in place of the worker and the host: run, judge and exit."""

from __future__ import annotations

import faulthandler
import os
import shutil
import sys
import tempfile
import traceback
from contextlib import contextmanager, nullcontext, redirect_stderr
from pathlib import Path
from typing import Callable, Iterator, NoReturn

from quantrepro.guest.observing import new_record, note_failure
from quantrepro.guest.trial import Trial, run_observed
from quantrepro.judge.observation import Observation
from quantrepro.judge.streams import stream_text
from quantrepro.judge.symptoms import Symptom, Warns, warnings_pattern
from quantrepro.judge.verdict import Verdict, judge

SHOWS, FAILS_OTHERWISE, UNSUPPORTED = 1, 2, 77
"""Exit statuses. It is 0 where the bug does not show, and a crash has its signal."""


class Warned(AssertionError):
    """The warning that is the bug was written to standard error."""


def run_standalone(scenario: Callable[[Trial], None], symptom: Symptom, model: Path) -> NoReturn:
    """Run a scenario on a copy of the model's folder, and print the verdict."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    faulthandler.enable()
    error: BaseException | None = None
    record = new_record()
    try:
        watching = _noting_stderr(record) if warnings_pattern(symptom) else nullcontext()
        with watching, _copy_of(model) as copy:
            run_observed(record, scenario, copy)
    except BaseException as raised:
        error = raised
        note_failure(record, raised)
    for name, value in record.measured.items():
        print(f"{name}: {value:.6g}", file=sys.stderr)
    sought = {str(part): part for part in symptom.parts()}
    verdict, detail, shown, *_ = judge(sought.items(), record)
    if verdict == Verdict.CLEAN:
        said, status = "The bug does not show.", 0
    elif verdict == Verdict.UNSUPPORTED:
        said, status = "This release lacks what is needed.", UNSUPPORTED
        print(f"unsupported: {detail}", file=sys.stderr)
    elif shown is None:
        said = "Something else failed, so this says nothing about the bug."
        status, error = FAILS_OTHERWISE, error or AssertionError(detail)
    else:
        said, status = f"The bug shows: {shown}", SHOWS
        if isinstance(sought[shown], Warns):
            error = _after(error, Warned(detail))
    if error and verdict != Verdict.UNSUPPORTED:
        traceback.print_exception(type(error), error, error.__traceback__)
    print(said.encode("ascii", "backslashreplace").decode())  # a pipe on Windows takes little else
    raise _after(error, SystemExit(status))  # `quantrepro triage` looks for the failure there


def _after(context: BaseException | None, error: BaseException) -> BaseException:
    error.__context__ = context
    return error


@contextmanager
def _copy_of(model: Path) -> Iterator[Path]:
    """Old quantizers write beside their input, and look for external data in the working folder."""
    before, folder = Path.cwd(), tempfile.mkdtemp()
    try:
        for path in {model, *model.parent.iterdir()}:
            (shutil.copytree if path.is_dir() else shutil.copyfile)(path, Path(folder, path.name))
        os.chdir(folder)
        yield Path(model.name).resolve()
    finally:
        os.chdir(before)
        shutil.rmtree(folder, ignore_errors=True)  # Windows keeps a file that a session has open


@contextmanager
def _noting_stderr(record: Observation) -> Iterator[None]:
    """Native code writes to file descriptor 2, past `sys.stderr`."""
    with tempfile.TemporaryFile() as log:
        original = os.dup(2)
        os.dup2(log.fileno(), 2)
        # On a Windows console, `sys.stderr` cannot write to a file.
        stream = open(2, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
        try:
            with redirect_stderr(stream):
                yield
        finally:
            stream.flush()
            sys.stderr.flush()
            os.dup2(original, 2)
            log.seek(0)
            record.stderr = stream_text(log.read())
            print(record.stderr, end="", file=sys.stderr)
