"""A trial of a user's script: its job, and how its ending is put to the judge."""

import re
from dataclasses import replace
from pathlib import Path

from quantrepro.engine.crashes import reported_signal
from quantrepro.engine.job import Job
from quantrepro.guest.drift import REFUSAL
from quantrepro.guest.origins import not_given
from quantrepro.guest.scripts import run_script
from quantrepro.inputs.log import parse_log
from quantrepro.inputs.naming import named_by
from quantrepro.inputs.neighbours import Staged
from quantrepro.inputs.script import Script, only_imports
from quantrepro.judge.observation import Failure, Observation, Origin, Stage
from quantrepro.judge.obstacles import Obstacle
from quantrepro.trials.recipes import sized_job

TOO_NEW = re.compile(
    r"Unknown model file format version|Unsupported model IR version: \d+|ir_version.* is higher"
    r"|Opset \d+ is under development|Unsupported opset-version"
    f"|{REFUSAL.pattern}"
)
_USAGE = re.compile(r"(?ims)^usage:.*")
_NO_SCRIPT = re.compile(r"python[\w.]*: can't open file '(.*?)'")
_HOW_TO_PASS = "Put them after `--`, at the end of the command"


def script_job(script: Script, staged: Staged, files: Path, downloads: Path | None) -> Job:
    """Model hubs keep their caches in `downloads`, for later trials. Without it, it is confined."""
    arguments = {
        "script": staged.script,
        "arguments": staged.arguments,
        "supplied": staged.supplied,
        "downloads": downloads and str(downloads),
        "cells": script.cells,
        "tests": script.is_tests,
    }
    job = sized_job(run_script, arguments, files, staged.size)
    # A fork would hide what goes wrong on import, and one job a stack gains nothing from it.
    return replace(job, fresh=True, downloads=bool(downloads), confined=not downloads)


def as_script(seen: Observation, script: Script, *, explained: bool) -> Observation:
    """Return the observation with a script's conventions applied.

    Giving ORT work and exiting with 0 counts as having compared. Asking for what the release lacks
    is unsupported, unless the failure is `explained`, as by a case.
    """
    if seen.unsupported:  # by exit status 77, for which an export prints its reason
        reasons = re.findall(r"(?m)^unsupported: (.+)", seen.stderr)
        return replace(seen, unsupported=reasons[-1] if reasons else seen.unsupported)
    consequence = not (seen.signal or (seen.failure and seen.failure.origin.in_stack))
    if consequence and seen.imported and (signal := reported_signal(seen.stderr)):
        return replace(seen, failure=None, exit_status=None, signal=signal, stage=Stage.SCENARIO)
    if consequence and (absent := _NO_SCRIPT.search(seen.stderr)):
        said = not_given(f"the script runs {Path(absent[1]).name}", confined=False)
        lacking = Failure("FileNotFoundError", absent[0], origin=Origin(needs=said))
        return replace(seen, failure=lacking, exit_status=None, stage=Stage.SCENARIO)
    if not seen.no_answer and (not seen.ending or seen.exit_status == 0):
        reached = seen.called or (seen.imported and only_imports(named_by(script).modules))
        return replace(seen, exit_status=None, compared=reached)
    if not (failure := seen.failure):
        return seen
    origin, unsupported = failure.origin, None
    if not seen.called and (usage := _usage(seen, failure)):
        origin = replace(origin, needs=usage)
    elif failure.type == "SystemExit":
        origin = replace(origin, printed=printed_last(seen), accident=not seen.imported)
    elif explained:
        # A case may be about a missing package, but a missing file is always the script's.
        needs = None if failure.type == "ModuleNotFoundError" else origin.needs
        origin = replace(origin, needs=needs, accident=False)
    elif refusal := TOO_NEW.search(failure.message):
        unsupported = Obstacle.REFUSAL.named(refusal[0])
    elif not origin.needs:
        unsupported = origin.lacks
    return replace(seen, failure=replace(failure, origin=origin), unsupported=unsupported)


def without_its_files(seen: Observation, pattern: str) -> Observation:
    """A script whose search for files found none has not done what it was written for."""
    said = not_given(f"the script looks for {pattern}", confined=True)
    if failure := seen.failure:
        origin = replace(failure.origin, needs=failure.origin.needs or said)
        return replace(seen, failure=replace(failure, origin=origin))
    return replace(seen, inconclusive=said)


def printed_last(seen: Observation) -> str | None:
    """Return the last exception that a script printed, as its class and its first line."""
    raised = parse_log(f"{seen.stdout}\n{seen.stderr}").exceptions
    return f"{raised[-1].type}: {raised[-1].first_line}" if raised else None


def _usage(seen: Observation, failure: Failure) -> str | None:
    """Return what to say if it stopped for want of the right arguments."""
    if usage := _USAGE.search("\n".join([seen.stdout, seen.stderr, failure.message])):
        said = usage[0].removesuffix(f"\n{failure.message}").strip()[:2000]
        return f"the script needs other arguments. {_HOW_TO_PASS}. It says:\n{said}"
    if "argv" in failure.traceback and failure.type in ("IndexError", "ValueError"):
        return f"the script needs arguments ({failure.origin.statement}). {_HOW_TO_PASS}"
    return None
