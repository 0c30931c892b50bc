"""Trying remedies on a model. Only one that worked is ever named."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from quantrepro.core.columns import Column
from quantrepro.engine.sweep import sweep
from quantrepro.generate.calls import recipe_source
from quantrepro.guest.check_options import Scrutiny
from quantrepro.guest.recipe import Recipe
from quantrepro.judge.figures import NOT_SMALLER, SIZE_RATIO, SLOWER, TIME_RATIO
from quantrepro.judge.flaws import Cause, FlawKind
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.triage.changes import (
    Change,
    changes_asked_by,
    changes_for,
    faster_if_static,
    smaller_by_pre_processing,
    usual_changes,
)
from quantrepro.triage.failures import Verdicts
from quantrepro.triage.model_experiment import ModelExperiment
from quantrepro.triage.trial import TriageTrial

_AT_ONCE, _AT_ONCE_IF_LARGE, _LARGE = 3, 2, 32 * 2**20
"""For wrong numbers: so many trials, and three more if none of them worked."""


@dataclass(frozen=True)
class Cure:
    change: str
    in_brief: str
    recipe: Recipe
    figures: dict[str, float]
    error: float
    saturates: bool
    """Whether its sums saturate on this CPU, which is another matter than what it cures."""
    release: Column | None = None
    """The release that must quantize, if that is what changes."""

    @property
    def python(self) -> str:
        """Plain ORT code that makes the model which was checked."""
        needs = f"# First: pip install onnxruntime=={self.release}\n" if self.release else ""
        return needs + recipe_source(self.recipe)


@dataclass(frozen=True)
class Remedies:
    column: Column
    tried: int
    limit: float | None
    """The relative error that a remedy had to stay within, if a tolerance was given."""
    worked: list[Cure]
    """The most accurate is first."""
    aim: str = ""
    """For a model that passes: what they were tried for."""
    asked: Recipe | None = None

    @property
    def recommended(self) -> Cure | None:
        """The one that keeps most of what was asked for, shrinks the model, and changes least.

        An older release is the last resort, since it brings back other bugs.
        """
        smallest = min((cure.figures.get(SIZE_RATIO, 1) for cure in self.worked), default=1)
        older = list(takewhile(lambda release: release != self.column, releases()))

        def departure(cure: Cure) -> tuple[int, ...]:
            asked, recipe = self.asked or cure.recipe, cure.recipe
            lost = sum(recipe.options.get(key) != value for key, value in asked.options.items())
            size = cure.figures.get(SIZE_RATIO, 1)
            less_quantized = size > 1.25 * smallest and size - smallest > 0.1
            added = len(recipe.options) + (recipe.pre_process is not None) * 2
            downgrades, other_method = cure.release in older, recipe.mode != asked.mode
            return downgrades, other_method, lost, less_quantized and smallest < 1, added

        return min(self.worked, key=departure, default=None)


def try_remedies(experiment: ModelExperiment, failing: TriageTrial, verdicts: Verdicts) -> Remedies:
    experiment = experiment.checking(allow_saturation=not failing.wrong_numbers)
    given = experiment.given
    recipe, flaws = given.recipe, failing.flaws
    operators = given.model.operators
    limit = None if recipe.tolerance is None else min(recipe.tolerance, failing.cured_below)
    attempts = _Attempts(experiment, failing, math.inf if limit is None else limit)
    if not failing.wrong_numbers:  # no option makes a file older
        opsets = [o.version for o in given.model.proto.opset_import if o.domain in ("", "ai.onnx")]
        asked_for = changes_asked_by(
            failing.failure.message if failing.failure else failing.matched or "",
            recipe,
            min(opsets, default=0),
        )
        usual = usual_changes(recipe, operators)
        attempts.make([] if failing.seen.too_new else [*asked_for, *usual])
    else:
        changes = changes_for(recipe, flaws, operators)
        count = _AT_ONCE if given.model.size < _LARGE else _AT_ONCE_IF_LARGE
        attempts.make(changes[:count])
        if not attempts.worked:
            attempts.make([*_one_step_further(attempts, operators), *changes[count:]][:_AT_ONCE])
    if other := _another_release(experiment, failing, verdicts):
        attempts.on_release(other, recipe)
    return Remedies(failing.column, len(attempts.made), limit, attempts.best_first(), asked=recipe)


def try_improvements(experiment: ModelExperiment, passing: TriageTrial) -> Remedies | None:
    """Try to make a sound model smaller or faster, where it is not and the cause suggests how."""
    recipe, seen = experiment.given.recipe, passing.seen
    if seen.measured.get(TIME_RATIO, 0) > SLOWER and (changes := faster_if_static(recipe)):
        aim, figure, most = "faster", TIME_RATIO, seen.measured[TIME_RATIO] / SLOWER
    elif seen.weights_in_constants:
        aim, figure, most = "smaller", SIZE_RATIO, NOT_SMALLER
        changes = smaller_by_pre_processing(recipe)
    else:
        return None
    attempts = _Attempts(experiment, passing, math.inf)
    for change in changes:
        attempts.make([] if attempts.worked else [change])
    for cure in attempts.worked if figure == TIME_RATIO else ():
        cure.figures.update(experiment.timed(passing.stack, cure.recipe))
    better = [cure for cure in attempts.best_first() if cure.figures.get(figure, math.inf) < most]
    return Remedies(passing.column, len(attempts.made), None, better, aim) if changes else None


class _Attempts:
    def __init__(self, experiment: ModelExperiment, start: TriageTrial, limit: float) -> None:
        self.experiment, self.start, self.limit = experiment, start, limit
        self._brief = experiment.checking(scrutiny=Scrutiny.BRIEF)
        self.made: list[tuple[Change, TriageTrial]] = []
        self.worked: list[Cure] = []

    def make(self, changes: Iterable[Change]) -> None:
        chosen = list({change.text: change for change in changes}.values())
        engine, column, stack = self.experiment.engine, self.start.column, self.start.stack

        def attempt(change: Change) -> tuple[Change, TriageTrial]:
            return change, self._brief.trial_of(change.recipe, column, stack)

        if not chosen:
            return
        tasks = {stack: [partial(attempt, change) for change in chosen]}
        with engine.progress(f"Trying remedies on {column}") as update:
            ended = []
            for pair in sweep(engine, tasks, self.experiment.request.options.jobs):
                ended.append(pair)
                update(len(ended), len(chosen))
        for change, trial in sorted(ended, key=lambda pair: chosen.index(pair[0])):
            self._note(change, trial)

    def on_release(self, other: Column, recipe: Recipe) -> None:
        """Where the model is quantized once, it is the release that quantizes which changes."""
        experiment, stack = self.experiment, stack_named(other)
        with experiment.engine.progress(f"Trying {other}"):
            if experiment.request.shipping.quantize_on:
                start, text = self.start, f"quantize on {other} instead"
                trial = experiment.trial_of(recipe, start.column, start.stack, quantize_on=stack)
            else:
                text = f"onnxruntime=={other}"
                trial = self._brief.trial_of(recipe, other, experiment.stack_like(stack))
        self._note(Change(text, recipe), trial, other)

    def best_first(self) -> list[Cure]:
        return sorted(self.worked, key=lambda cure: (cure.error, cure.change))

    def _note(self, change: Change, trial: TriageTrial, release: Column | None = None) -> None:
        self.made.append((change, trial))
        if trial.passed and trial.error is not None and trial.error <= self.limit:
            texts = change.text, change.in_brief or change.text
            figures, saturates = dict(trial.figures), trial.seen.diagnosis.saturation_excused
            cure = Cure(*texts, change.recipe, figures, trial.error, saturates, release)
            self.worked.append(cure)


def _one_step_further(attempts: _Attempts, operators: frozenset[str]) -> Iterator[Change]:
    """A remedy may mend one flaw and bare the next. Yield it with what answers that one."""
    first = [flaw.name for flaw in attempts.start.flaws[:1]]
    for change, trial in attempts.made:
        if trial.wrong_numbers:
            flaws = trial.flaws
            if not flaws:
                again = attempts.experiment.trial_of(change.recipe, trial.column, trial.stack)
                flaws = again.flaws
            if flaws and [flaws[0].name] != first:
                further = changes_for(change.recipe, flaws, operators)[:2]
                same = [each for each in further if each.recipe.mode == change.recipe.mode]
                yield from map(change.then, same)
                return


def _another_release(
    experiment: ModelExperiment, failing: TriageTrial, verdicts: Verdicts
) -> Column | None:
    """Return a release that may not have the failure, unless the sweep has shown one."""
    if quantizer := experiment.request.shipping.quantize_on:
        helps = failing.column != quantizer.column and failing.column in releases()
        return failing.column if helps else None
    flaws = failing.flaws
    if (
        verdicts.passes
        or not flaws
        or flaws[0].kind == FlawKind.COLLAPSE
        or flaws[0].cause == Cause.SATURATION
    ):
        return None
    recorded = [
        release
        for known in failing.known
        for scenario in known.scenarios[:1]
        for release in releases()
        if known.module.history.expected(scenario.name, release) == Verdict.CLEAN
    ]
    return next((r for r in [*recorded[-1:], releases()[-1]] if r not in verdicts.trials), None)
