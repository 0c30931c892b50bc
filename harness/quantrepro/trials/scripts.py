"""A trial of a user's script: its job, and how its ending is put to the judge."""

import re
from dataclasses import replace
from pathlib import Path

from quantrepro.engine.job import Job
from quantrepro.engine.sandbox import sandbox
from quantrepro.guest.drift import REFUSAL
from quantrepro.guest.scripts import run_script
from quantrepro.inputs.log import parse_log
from quantrepro.judge.observation import Observation
from quantrepro.stacks.stack import Environment
from quantrepro.trials.recipes import sized_job

_TOO_NEW = re.compile(
    r"Unknown model file format version|Unsupported model IR version: \d+|ir_version.* is higher"
    r"|Opset \d+ is under development|Unsupported opset-version"
    f"|{REFUSAL.pattern}"
)


def script_job(name: str, files: Path, size: int, downloads: Path) -> Job:
    """Model hubs keep their caches in `downloads`, from one trial to the next."""
    job = sized_job(run_script, {"script": name, "downloads": str(downloads)}, files, size)
    # A fork would hide what goes wrong on import, and one job a stack gains nothing from it.
    return replace(job, fresh=True, downloads=True)


def sandboxed_script_job(name: str, files: Path, size: int, environment: Environment) -> Job:
    job = sized_job(run_script, {"script": name, "downloads": None}, files, size)
    return replace(job, files=None, wrapper=sandbox(environment, files))


def as_script(seen: Observation, *, explained: bool) -> Observation:
    """Return the observation with a script's conventions applied.

    Importing ORT and exiting with 0 counts as having compared. Asking for what the release lacks
    is unsupported, unless the failure is `explained` by a case.
    """
    if seen.unsupported:  # by exit status 77, for which an export prints its reason
        reasons = re.findall(r"(?m)^unsupported: (.+)", seen.stderr)
        return replace(seen, unsupported=reasons[-1] if reasons else seen.unsupported)
    if not seen.no_answer and (not seen.ending or seen.exit_status == 0):
        return replace(seen, exit_status=None, compared=seen.imported)
    if not (failure := seen.failure):
        return seen
    origin, unsupported = failure.origin, None
    if failure.type == "SystemExit":
        origin = replace(origin, printed=printed_last(seen))
    elif explained:
        origin = replace(origin, needs=None, accident=False)
    elif refusal := _TOO_NEW.search(failure.message):
        unsupported = f"this release says: {refusal[0]}"
    elif not origin.needs:
        unsupported = origin.lacks
    return replace(seen, failure=replace(failure, origin=origin), unsupported=unsupported)


def printed_last(seen: Observation) -> str | None:
    """Return the last exception that a script printed, as its class and its first line."""
    raised = parse_log(f"{seen.stdout}\n{seen.stderr}").exceptions
    return f"{raised[-1].type}: {raised[-1].first_line}" if raised else None
