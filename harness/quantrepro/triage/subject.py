"""A user's script or model, ready to be tried on any stack."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from quantrepro.errors import NoAnswer, NotInstallable
from quantrepro.stacks.stack import Environment, Stack
from quantrepro.triage import sandbox
from quantrepro.triage.check import Check, job_for
from quantrepro.triage.known import Known, explaining, warned
from quantrepro.triage.outcome import (
    Kind,
    Outcome,
    Reading,
    find,
    read_model_trial,
    read_script_trial,
)
from quantrepro.trials.engine import Engine
from quantrepro.trials.job import Job
from quantrepro.trials.observation import Observation

_OUR_FRAME = re.compile(r'  File ".*quantrepro[/\\]guest[/\\].*\n(?:    .*\n)*')


@dataclass(frozen=True, kw_only=True)
class Subject:
    engine: Engine
    name: str
    """The file's name."""
    folder: Path
    """What each trial gets a copy of."""
    size: int
    check: Check | None = None
    """What is done to a model. A script has none."""
    operators: frozenset[str] = frozenset()
    known: Sequence[Known] = field(default=(), repr=False)
    match: re.Pattern[str] | None = None
    sandboxed: bool = False
    seconds: float | None = None
    memory_gib: float | None = None
    locate: bool = False

    def trial(self, column: str, stack: Stack) -> Outcome:
        try:
            environment = self.engine.stacks.get(stack)
            seen = self.engine.observe(stack, self._job(environment))
        except NotInstallable as error:
            return Outcome(column, stack, Reading(Kind.UNSUPPORTED, str(error)))
        except NoAnswer as error:
            return Outcome(column, stack, Reading(Kind.ERROR, str(error)))
        seen = self._shareable(sandbox.unwrapped(seen) if self.sandboxed else seen)
        known = explaining(self.known, seen)
        if self.check:
            reading = read_model_trial(seen, self.check)
        else:
            reading = read_script_trial(seen, explained=bool(known))
        void = seen.limit or seen.unsupported or (self.check and reading.kind == Kind.UNFIT)
        matched = find(self.match, seen) if self.match and not void else None
        if self.match and matched and not find(self.match, Observation(seen.failure)):
            # The symptom is that line, and not whatever went wrong after it.
            known = [one for one, line in warned(self.known, seen) if self.match.search(line)]
        outcome = Outcome(column, stack, reading, seen, environment.packages, known, matched)
        return outcome if outcome.failed else replace(outcome, known=())

    def _job(self, environment: Environment) -> Job:
        job = (
            self.check.job(self.folder, self.size, locate=self.locate)
            if self.check
            else self._script_job(environment)
        )
        return replace(
            job,
            seconds=self.seconds or job.seconds,
            memory_gib=self.memory_gib or job.memory_gib,
            watch="|".join(filter(None, [self.match and self.match.pattern, job.watch])),
        )

    def _script_job(self, environment: Environment) -> Job:
        downloads = None if self.sandboxed else str(self.engine.cache.scratch / "hubs")
        arguments = {"script": self.name, "downloads": downloads}
        job = job_for("quantrepro.guest.scripts:run_script", arguments, self.folder, self.size)
        if self.sandboxed:
            return replace(job, files=None, wrapper=sandbox.sandbox(environment, self.folder))
        # A fork would hide what goes wrong on import, and one job a stack gains nothing from it.
        return replace(job, fresh=True, downloads=True)

    def _shareable(self, seen: Observation) -> Observation:
        """Without our own frames and this machine's paths, since the answer goes into a thread."""
        cache = re.escape(str(self.engine.cache.root))
        paths = re.compile(rf"{cache}/(?:runs/[^/]+/[^/]+/(?:work/)?|stacks/[^/]+/lib/[^/]+/)")
        failure = seen.failure and msgspec.structs.replace(
            seen.failure,
            message=paths.sub("", seen.failure.message),
            traceback=paths.sub("", _OUR_FRAME.sub("", seen.failure.traceback)),
        )
        notes = dict(seen.notes)
        if notes.get("missing"):
            notes["missing"] = [paths.sub("", part) for part in notes["missing"]]
        stderr = paths.sub("", _OUR_FRAME.sub("", seen.stderr))
        return msgspec.structs.replace(seen, failure=failure, stderr=stderr, notes=notes)
