"""Trying remedies on a model. Only one that worked is ever named."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from quantrepro.core.columns import Column
from quantrepro.engine.sweep import sweep
from quantrepro.generate.calls import recipe_source
from quantrepro.guest.check_options import Scrutiny
from quantrepro.guest.recipe import Recipe
from quantrepro.judge.figures import SIZE_RATIO, Quality
from quantrepro.judge.flaws import Cause, FlawKind
from quantrepro.judge.verdict import Verdict
from quantrepro.search.changes import Change, changes_asked_by, usual_changes
from quantrepro.search.targets import default_targets
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.triage.failures import Verdicts
from quantrepro.triage.model_experiment import ModelExperiment
from quantrepro.triage.trial import TriageTrial


@dataclass(frozen=True)
class Cure:
    change: str
    in_brief: str
    recipe: Recipe
    figures: dict[str, float]
    error: float
    quality: Quality
    saturates: bool
    """Whether its sums saturate on this CPU, which is another matter than what it cures."""
    release: Column | None = None
    """The release that must quantize, if that is what changes."""

    @property
    def python(self) -> str:
        """Plain ORT code that makes the model which was checked."""
        needs = f"# First: pip install onnxruntime=={self.release}\n" if self.release else ""
        return needs + recipe_source(self.recipe)

    @property
    def strain(self) -> float:
        """How much it uses of the error that `tune` would allow such outputs by default."""
        targets = default_targets(self.quality)
        return max((t.strain(self.figures, self.quality) for t in targets), default=self.error)


@dataclass
class Remedies:
    """Each try adds to it, so that a Ctrl-C loses nothing."""

    column: Column
    asked: Recipe
    limit: float | None = None
    """The relative error that a remedy had to stay within, if a tolerance was given."""
    aim: str = ""
    """For a model that passes: what they were tried for."""
    tried: int = 0
    worked: list[Cure] = field(default_factory=list)
    """The most accurate is first."""

    @property
    def recommended(self) -> Cure | None:
        """The one that is accurate enough, keeps most of what was asked for, and changes least.

        An older release is the last resort, since it brings back other bugs.
        """
        smallest = min((cure.figures.get(SIZE_RATIO, 1) for cure in self.worked), default=1)
        enough = max(1, 2 * min((cure.strain for cure in self.worked), default=0))
        older = list(takewhile(lambda release: release != self.column, releases()))

        def departure(cure: Cure) -> tuple[int, ...]:
            asked, recipe = self.asked, cure.recipe
            lost = sum(recipe.options.get(key) != value for key, value in asked.options.items())
            size = cure.figures.get(SIZE_RATIO, 1)
            less_quantized = size > 1.25 * smallest and size - smallest > 0.1 and smallest < 1
            added = len(recipe.options) + (recipe.pre_process is not None) * 2
            downgrades, other_method = cure.release in older, recipe.mode != asked.mode
            return downgrades, cure.strain > enough, other_method, lost, less_quantized, added

        return min(self.worked, key=departure, default=None)

    def note(self, change: Change, trial: TriageTrial, release: Column | None = None) -> bool:
        """Keep a change if its trial passed, and return whether it did."""
        limit = math.inf if self.limit is None else self.limit
        if not (trial.passed and trial.error is not None and trial.error <= limit):
            return False
        cure = Cure(
            change.text,
            change.in_brief or change.text,
            change.recipe,
            dict(trial.figures),
            trial.error,
            trial.seen.quality or Quality(),
            trial.seen.diagnosis.saturation_excused,
            release,
        )
        self.worked.append(cure)
        self.worked.sort(key=lambda cure: (cure.strain, cure.change))
        return True


def try_usual_changes(experiment: ModelExperiment, failing: TriageTrial, found: Remedies) -> None:
    """For an exception, a crash or a warning, try all that often cure one."""
    if failing.seen.too_new:  # no option makes a file older
        return
    recipe, model = experiment.given.recipe, experiment.given.model
    opsets = [o.version for o in model.proto.opset_import if o.domain in ("", "ai.onnx")]
    message = failing.failure.message if failing.failure else failing.matched or ""
    changes: Iterable[Change] = [
        *changes_asked_by(message, recipe, min(opsets, default=0)),
        *usual_changes(recipe, model.operators),
    ]
    chosen = list({change.text: change for change in changes}.values())
    brief, engine = experiment.checking(scrutiny=Scrutiny.BRIEF), experiment.engine

    def attempt(change: Change) -> tuple[Change, TriageTrial]:
        return change, brief.trial_of(change.recipe, failing.column, failing.stack)

    tasks = {failing.stack: [partial(attempt, change) for change in chosen]}
    with engine.progress(f"Trying remedies on {failing.column}") as update:
        for change, trial in sweep(engine, tasks, experiment.request.options.jobs):
            found.tried += 1
            found.note(change, trial)
            update(found.tried, len(chosen))


def try_another_release(
    experiment: ModelExperiment, failing: TriageTrial, verdicts: Verdicts, found: Remedies
) -> None:
    """Where the model is quantized once, it is the release that quantizes which changes."""
    if not (other := _another_release(experiment, failing, verdicts)):
        return
    recipe, stack = experiment.given.recipe, stack_named(other)
    with experiment.engine.progress(f"Trying {other}"):
        if experiment.request.shipping.quantize_on:
            text = f"quantize on {other} instead"
            trial = experiment.trial_of(recipe, failing.column, failing.stack, quantize_on=stack)
        else:
            text, brief = f"onnxruntime=={other}", experiment.checking(scrutiny=Scrutiny.BRIEF)
            trial = brief.trial_of(recipe, other, experiment.stack_like(stack))
    found.tried += 1
    found.note(Change(text, recipe), trial, other)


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
        or failing.stack.runs_on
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
