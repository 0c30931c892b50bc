"""The end of an exported `support.py`: it runs one scenario, and exits with what it saw.

This runs in a stack and not on the host, so it keeps to Python 3.8.
"""

from __future__ import annotations

import faulthandler
import os
import re
import shutil
import sys
import tempfile
import traceback
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantrepro.guest.jobs import MODEL_FILE, noted_trial
from quantrepro.guest.outcomes import Mismatch, Unsupported
from quantrepro.guest.symptoms import Raises, Symptom, Warns, WrongNumbers, pattern_of

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from quantrepro.guest.trial import Trial

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

BUG_SHOWS, OTHER_FAILURE, UNSUPPORTED = 1, 2, 77


class Warned(AssertionError):
    """The warning that is the bug was written to standard error."""


def run_reproducer(scenario: Callable[[Trial], None], symptom: Symptom, models: Path) -> None:
    """Return if the scenario passes. A failure propagates, with the release's own traceback."""
    faulthandler.enable()
    sys.excepthook = lambda kind, error, frames: _explain(error, symptom)
    warnings = tuple(text for s in symptom.parts() if isinstance(s, Warns) for text in s.texts)
    try:
        with _copy_of(models) as model, _watching(warnings) if warnings else nullcontext():
            _run(scenario, model)
    except Unsupported as reason:
        print(f"unsupported: {reason}", file=sys.stderr)
        sys.exit(UNSUPPORTED)
    print("The bug does not show.")


def _run(scenario: Callable[[Trial], None], model: Path) -> None:
    with noted_trial({}, model) as trial:
        scenario(trial)
    if not trial.compared:
        raise AssertionError("no quantized model was run and compared")


@contextmanager
def _copy_of(models: Path) -> Iterator[Path]:
    """Old quantizers write beside their input, and look for external data in the working folder."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(models, folder, dirs_exist_ok=True)
        os.chdir(folder)
        try:
            yield Path(MODEL_FILE).resolve()
        finally:
            os.chdir(before)


@contextmanager
def _watching(warnings: tuple[str, ...]) -> Iterator[None]:
    """Native code writes to file descriptor 2, past `sys.stderr`."""
    with tempfile.TemporaryFile() as log:
        original = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            log.seek(0)
            written = log.read().decode(errors="replace")
            print(written, end="", file=sys.stderr)
            for line in filter(re.compile(pattern_of(warnings)).search, written.splitlines()):
                raise Warned(line)


def _explain(error: BaseException, symptom: Symptom) -> None:
    traceback.print_exception(type(error), error, error.__traceback__)
    if shown := [part for part in symptom.parts() if _shows(part, error)]:
        print(f"The bug shows: {shown[0]}")
        sys.exit(BUG_SHOWS)
    print("Something else failed, so this says nothing about the bug.")
    sys.exit(OTHER_FAILURE)


def _shows(symptom: Any, error: BaseException) -> bool:
    if isinstance(symptom, WrongNumbers):
        return isinstance(error, Mismatch) and error.symptom == symptom.description
    if not isinstance(symptom, Raises):
        return isinstance(symptom, Warns) and isinstance(error, Warned)
    functions = [frame.name for frame in traceback.extract_tb(error.__traceback__)]
    if type(error).__name__ not in symptom.types:
        return False
    places = [(symptom.inside, functions[-1:]), (symptom.via, functions)]
    in_place = all(set(wanted) & set(found) for wanted, found in places if wanted)
    return in_place and bool(re.search(pattern_of(symptom.texts), str(error)))
