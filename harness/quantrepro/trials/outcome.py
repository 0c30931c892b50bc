"""All that one try of a recipe or a script gave, as typed data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from quantrepro.core.errors import NoAnswer, NotInstallable, NoWheel
from quantrepro.core.text import one_line
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job
from quantrepro.judge.figures import RELATIVE_ERROR
from quantrepro.judge.fingerprint import Fingerprint, SameFailure, failure_of
from quantrepro.judge.flaws import Flaw
from quantrepro.judge.observation import Failure, LeftFloat, NotJudged, Observation, Stage
from quantrepro.judge.verdict import Verdict, judge
from quantrepro.stacks.stack import Stack


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    stack: Stack
    seen: Observation
    packages: Mapping[str, str] = field(default_factory=dict)
    """The exact version of everything installed. It is empty if the stack could not be made."""
    site: Path | None = None
    """The stack's site-packages folder."""
    no_wheel: bool = False
    """Whether it did not run, since its stack cannot be made on this platform."""

    @property
    def verdict(self) -> Verdict:
        """`reproduced` for any failure of the release's, since no other symptom is sought."""
        own = None if self.seen.quantized_nothing else self.fingerprint
        return judge([("failure", SameFailure(own))], self.seen).verdict

    @property
    def detail(self) -> str:
        """Why it is not `clean`, in words for people."""
        return judge((), self.seen).detail

    @property
    def stage(self) -> Stage | None:
        """Where it ended early, if it did."""
        return self.seen.stage if self.seen.ending else None

    @property
    def failure(self) -> Failure | None:
        """The exception that ended it. A crash or a hang has only a fingerprint."""
        return self.seen.failure

    @cached_property
    def fingerprint(self) -> Fingerprint | None:
        """The same for the same failure, in any model."""
        return failure_of(self.seen)

    @property
    def flaws(self) -> list[Flaw]:
        """What the judge of numbers found, the one to mend first being first."""
        return self.seen.diagnosis.flaws

    @property
    def figures(self) -> dict[str, float]:
        return self.seen.measured

    @property
    def error(self) -> float | None:
        """A model's relative error against its reference."""
        return self.figures.get(RELATIVE_ERROR)

    @property
    def fell_back(self) -> bool:
        """Whether its runtime left all the quantized work to ORT's CPU provider."""
        return bool(self.seen.placement and self.seen.placement.fell_back)

    @property
    def left_float(self) -> list[LeftFloat]:
        return self.seen.left_float

    @property
    def not_judged(self) -> list[NotJudged]:
        return self.seen.diagnosis.not_judged

    def __repr__(self) -> str:
        return f"<Outcome on {self.stack.in_words}: {one_line(self.detail) or self.verdict}>"


@dataclass(frozen=True)
class JobSettings:
    """What a caller may choose about a trial's process. A limit that is unset fits its files."""

    seconds: float | None = None
    memory_gib: float | None = None
    watch: str = ""
    """A regular expression for the lines to keep from a flood of warnings."""
    fresh: bool = False
    """Whether it needs a process that has imported nothing."""
    outbox: Path | None = None
    """A path that does not exist yet, and becomes the folder of what is handed back."""


def outcome_of(engine: Engine, stack: Stack, job: Job, settings: JobSettings) -> Outcome:
    """Run a job. A stack that cannot be made is an outcome too."""
    job = replace(
        job,
        seconds=settings.seconds or job.seconds,
        memory_gib=settings.memory_gib or job.memory_gib,
        watch=settings.watch,
        fresh=settings.fresh or job.fresh,
        outbox=settings.outbox,
    )
    try:
        environment = engine.stacks.get(stack)
        return Outcome(stack, engine.observe(stack, job), environment.packages, environment.site)
    except NotInstallable as error:
        seen = Observation(unsupported=str(error))
        return Outcome(stack, seen, no_wheel=isinstance(error, NoWheel))
    except NoAnswer as error:
        return Outcome(stack, Observation(limit=str(error)))
