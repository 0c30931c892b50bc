"""Reduction as a library call."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Literal

from quantrepro.core.progress import Progress
from quantrepro.engine.engine import Engine
from quantrepro.engine.sweep import default_jobs
from quantrepro.judge.observation import Stage
from quantrepro.judge.symptoms import Matches
from quantrepro.reduce import anonymizing
from quantrepro.reduce.first_runs import find_target
from quantrepro.reduce.observer import Observer
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.search import Search
from quantrepro.reduce.target import Target
from quantrepro.reduce.text import summary
from quantrepro.stacks.stack import Environment, Stack
from quantrepro.trials.recipes import ModelInput

Stop = Literal["timeout", "interrupt"]


@dataclass(frozen=True)
class Reduction:
    """`outputs.write_outputs` saves one."""

    environment: Environment
    target: Target
    start: Reproducer
    best: Reproducer
    tried: int
    stopped_by: Stop | None
    """Why it ended before it had tried every step."""
    kept: list[str] | None
    """What anonymizing had to keep, or `None` if the model was not anonymized."""
    unanswered: str | None
    """Why some step could not be judged."""


def reduce_model(
    engine: Engine,
    given: ModelInput,
    stack: Stack,
    *,
    match: Matches | None = None,
    anonymize: bool = False,
    timeout: float | None = None,
    jobs: int | None = None,
    announce: Callable[[Target], None] = lambda target: None,
) -> Reduction:
    """Shrink a model for as long as its symptom stays. `announce` is told what that symptom is.

    Raises `BadInput` if there is no symptom, and `NoAnswer` if it comes and goes.
    """
    environment, jobs = engine.stacks.get(stack), jobs or default_jobs()
    observer = Observer(engine, stack, match.regex.pattern if match else "")
    target, start = find_target(observer, given, match, jobs)
    announce(target)
    early = target.first.stage in (Stage.QUANTIZE, Stage.LOAD)

    def keeps_symptom(candidate: Reproducer) -> bool:
        if not target.shows(observer.candidate(candidate)):
            return False
        # Its script and its case add a batch of another shape, as triage does.
        return early or target.shows(observer.candidate(candidate, other_shape=True))

    with (
        _BestSoFar(engine.progress) as status,
        Search(start, keeps_symptom, observer.trace, jobs=jobs, report=status.show) as search,
    ):
        status.show(start)
        stopped_by, kept = _shrink(search, timeout, anonymize=anonymize)
    best, tried = search.best, search.tried
    return Reduction(environment, target, start, best, tried, stopped_by, kept, observer.unanswered)


def _shrink(
    search: Search, timeout: float | None, *, anonymize: bool
) -> tuple[Stop | None, list[str] | None]:
    """Return what stopped the search, and what anonymizing had to keep."""
    search.deadline = time.monotonic() + timeout if timeout else None
    stopped_by: Stop | None = None
    kept = None
    try:
        search.run()
        while anonymize and kept is None:
            left = anonymizing.anonymize(search)
            # Other numbers may allow further steps, whose new tensors need replacing in turn.
            kept = None if search.run() else left
    except (TimeoutError, KeyboardInterrupt) as stop:
        stopped_by = "timeout" if isinstance(stop, TimeoutError) else "interrupt"
    search.deadline = None
    if anonymize and kept is None:
        with suppress(KeyboardInterrupt):
            kept = anonymizing.anonymize(search)
    return stopped_by, kept


class _BestSoFar(ExitStack):
    """The size of the best model: one bar in a terminal, and a line for each change in a log."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress, self._activity = progress, ""

    def show(self, best: Reproducer) -> None:
        if (activity := f"Best so far: {summary(best)}") != self._activity:
            self.close()
            self.enter_context(self._progress(activity))
            self._activity = activity
