"""Reduction as a library call."""

import time
from collections.abc import Callable, Container
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from cyclopts import Parameter

from quantrepro.core.checkpoints import Checkpoints
from quantrepro.core.progress import Progress
from quantrepro.engine.engine import Engine
from quantrepro.engine.sweep import default_jobs
from quantrepro.guest.recipe import Recipe
from quantrepro.inputs.arguments import check_limits, parse_match
from quantrepro.reduce import anonymizing
from quantrepro.reduce.first_runs import find_target
from quantrepro.reduce.observer import Observer
from quantrepro.reduce.pinning import portable
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.script import AnyScript, ScriptWriter
from quantrepro.reduce.search import Search
from quantrepro.reduce.target import Target
from quantrepro.reduce.text import summary
from quantrepro.stacks.stack import Environment, Stack
from quantrepro.trials.model_input import ModelInput

Stop = Literal["timeout", "interrupt"]

_LEAST_TO_ANONYMIZE = 5
"""The seconds that anonymizing a model gets for a checkpoint, or else a quarter of those so far."""


@dataclass(frozen=True, kw_only=True)
class Options:
    match: str | None = None
    """A regular expression that picks the symptom to keep."""
    anonymize: Annotated[bool, Parameter(negative="--no-anonymize")] = True
    """Replace names, metadata, weights and data where the symptom allows. This is the default."""
    timeout: float | None = None
    """Stop shrinking after this many seconds."""
    jobs: int | None = None
    """Candidates at a time. Default: one per core."""


@dataclass(frozen=True)
class Reduction:
    """`outputs.write_reproducer` saves its best model."""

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
    script: AnyScript | None = None
    """It is `None` if no plain script was seen to fail for the symptom."""


def reduce_model(
    engine: Engine,
    given: ModelInput,
    stack: Stack,
    options: Options,
    announce: Callable[[Target], None] = lambda target: None,
    keep: Callable[[Reduction], object] | None = None,
) -> Reduction:
    """Shrink a model for as long as its symptom stays. `announce` is told what that symptom is.

    `keep` is given the best model so far now and then, in case the process is killed.
    Raises `BadInput` if there is no symptom, and `NoAnswer` if it comes and goes.
    """
    check_limits(timeout=options.timeout, jobs=options.jobs)
    match = parse_match(options.match) if options.match else None
    environment, jobs = engine.stacks.get(stack), options.jobs or default_jobs()
    observer = Observer(engine, stack, match)
    target, start = find_target(observer, given, match, jobs)
    announce(target)

    def keeps_symptom(candidate: Reproducer) -> bool:
        return target.shows(observer.candidate(candidate))

    def result(best: Reproducer, stopped_by: Stop | None, kept: list[str] | None) -> Reduction:
        tried, unanswered = search.tried, observer.unanswered
        return Reduction(environment, target, start, best, tried, stopped_by, kept, unanswered)

    def scripted(done: Reduction) -> Reduction:
        """One that was cut short has no time to try other numbers."""
        seen = observer.candidate(done.best)
        writer = ScriptWriter(engine, stack, done.best, target.fingerprint, seen)
        return replace(done, script=writer.confirmed(None if done.stopped_by else keeps_symptom))

    def checkpoint(best: Reproducer) -> None:
        kept = None
        with Search(best, keeps_symptom, observer.trace) as aside, suppress(TimeoutError):
            aside.deadline = time.monotonic() + max(checkpoints.elapsed / 4, _LEAST_TO_ANONYMIZE)
            kept = anonymizing.anonymize(aside) if options.anonymize else None
        assert keep
        keep(scripted(result(best if kept is None else aside.best, "interrupt", kept)))

    def report(best: Reproducer) -> None:
        status.show(best)
        if keep and best.size < saved[-1] and checkpoints.due:
            with checkpoints.taking():
                checkpoint(best)
            saved.append(best.size)

    checkpoints, saved = Checkpoints(), [start.size]
    with (
        _BestSoFar(engine.progress) as status,
        Search(start, keeps_symptom, observer.trace, jobs=jobs, report=report) as search,
    ):
        status.show(start)
        stopped_by, kept = _shrink(search, options, given.recipe.options)
    with suppress(KeyboardInterrupt):  # which skips the script, and must not lose the model
        return scripted(result(search.best, stopped_by, kept))
    return result(search.best, "interrupt", kept)


def _shrink(
    search: Search, options: Options, chosen: Container[str]
) -> tuple[Stop | None, list[str] | None]:
    """Return what stopped the search, and what anonymizing had to keep. `chosen` are options."""
    search.deadline = time.monotonic() + options.timeout if options.timeout else None
    stopped_by: Stop | None = None
    kept = None

    def make_portable() -> None:
        def attempt(recipe: Recipe) -> bool:
            return search.attempt(replace(search.best, recipe=recipe))

        portable(search.best.recipe, chosen, attempt)

    try:
        search.run()
        make_portable()
        while options.anonymize and kept is None:
            left = anonymizing.anonymize(search)
            # Other numbers may allow further steps, whose new tensors need replacing in turn.
            kept = None if search.run() else left
    except (TimeoutError, KeyboardInterrupt) as stop:
        stopped_by = "timeout" if isinstance(stop, TimeoutError) else "interrupt"
    search.deadline = None
    if stopped_by == "timeout":
        with suppress(KeyboardInterrupt):
            make_portable()
    if options.anonymize and kept is None:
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
