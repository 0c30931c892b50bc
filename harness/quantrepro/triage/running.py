"""Triage as a library call: try every release, and then whatever their verdicts call for."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.core.progress import Update
from quantrepro.core.text import counted
from quantrepro.engine.engine import Engine
from quantrepro.guest.comparisons import SATURATES_TOO
from quantrepro.guest.files import QUANTIZED_FOLDER
from quantrepro.guest.observing import UnfitReference
from quantrepro.guest.timing import TIME_RATIO
from quantrepro.inputs.neighbours import Staged
from quantrepro.inputs.script import Script
from quantrepro.judge.observation import Stage
from quantrepro.judge.verdict import Verdict
from quantrepro.known.advice import what_is_wrong
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.stacks.stack import Stack, package_of
from quantrepro.triage.api_changes import ApiChange, changed_statements, find_change, rewritten
from quantrepro.triage.blame import SUSPECTS, Blame, blame, boundaries
from quantrepro.triage.dependencies import as_of_today
from quantrepro.triage.experiment import Experiment
from quantrepro.triage.failures import Verdicts
from quantrepro.triage.pins import WithoutPins, try_without_pins
from quantrepro.triage.remedies import SLOWER, Remedies, try_improvements, try_remedies
from quantrepro.triage.request import Request
from quantrepro.triage.trial import TriageTrial

MOST_BOUNDARIES = 8
_MOST_SUPPLIED = 8


class MadeModel(NamedTuple):
    column: Column
    """The release that quantized it."""
    folder: Path
    """It lasts as long as the engine."""


@dataclass
class Triage:
    """What was found. Each step adds to it, so that a Ctrl-C loses nothing."""

    request: Request
    staged: Staged | None = None
    """For a script: what its trials started from."""
    trials: list[TriageTrial] = field(default_factory=list)
    blames: list[Blame] = field(default_factory=list)
    remedies: Remedies | None = None
    api_change: ApiChange | None = None
    without_pins: WithoutPins | None = None
    """What a failing release does without the versions that the user asked for."""
    baseline: Column | None = None
    """The release whose outputs the others' were compared with."""
    made: MadeModel | None = None
    """With `--save`: the quantized model that is to be kept if it passes."""
    unprepared: bool = False
    """Whether the one trial is that of `--quantize-on` or `--baseline`, which failed."""
    interrupted: bool = False

    @property
    def verdicts(self) -> Verdicts:
        if self.unprepared:  # whatever was sought, this is what stands in its way
            return Verdicts(self.trials, None, None)
        return Verdicts(self.trials, self.request.reported, self.request.match)

    @property
    def due_to_pins(self) -> bool:
        return bool(self.without_pins and self.without_pins.trial.passed)

    @property
    def model_to_save(self) -> MadeModel | None:
        """The model that was made, if it passed wherever it was to be run."""
        if not self.made:
            return None
        ran = [trial for trial in self.trials if not trial.no_wheel]
        if not self.request.shipping.quantize_on:
            ran = [trial for trial in ran if trial.column == self.made.column]
        elif len(self.trials) < len(self.request.stacks):
            return None
        sound = (trial.passed and SATURATES_TOO not in trial.seen.remarks for trial in ran)
        return self.made if ran and all(sound) else None


def triage(
    engine: Engine, request: Request, first_news: Callable[[TriageTrial], None] = lambda _: None
) -> Triage:
    """`first_news` is told of the reported and the newest release, if others are yet to run.

    Raises `BadInput` if those two show that the input cannot be tried.
    """
    experiment = Experiment(engine, request)
    added = [package_of(requirement.name) for requirement in experiment.extra]
    dated = {stack.column: stack for stack in experiment.dated(request.stacks)}
    stacks = {c: as_of_today(s) if request.options.deps == "today" else s for c, s in dated.items()}
    found = Triage(request, experiment.staged)
    if stopped := _prepare(experiment, found, list(stacks.values())):
        _refuse_if_unfit(request, [stopped], bool(added))
        found.trials, found.unprepared = [stopped], True
        return found

    def run(columns: list[Column], update: Update) -> None:
        for trial in experiment.trials((column, stacks[column]) for column in columns):
            found.trials.append(trial)
            update(len(found.trials), len(stacks))

    try:
        # The reported and the newest release go first, and may show that there is no point.
        leading = list(dict.fromkeys(filter(None, [request.reported, list(stacks)[-1]])))
        rest = [column for column in stacks if column not in leading]
        saving = request.shipping.options.save and not found.made
        kept = {c: engine.cache.scratch / f"kept-{id(found)}-{n}" for n, c in enumerate(leading)}
        experiment.keeping = {stacks[c]: folder for c, folder in kept.items() if saving}
        with engine.progress(f"Running {counted(len(stacks), 'trial')}") as update:
            run(leading, update)
            while _supplied_a_path(found):
                found.trials.clear()
                run(leading, update)
            if _seeks_other_than_numbers(found):
                experiment.allow_saturation = True
                again = [trial.column for trial in found.trials if trial.saturates]
                found.trials = [trial for trial in found.trials if trial.column not in again]
                run(again, update)
            if (change := _api_change(engine, found, leading)) and change.last_with:
                experiment.removed = change.missing.word, change.last_with
                found.trials.clear()
                run(leading, update)
            found.trials.sort(key=lambda trial: leading.index(trial.column))
            _refuse_if_unfit(request, found.trials, bool(added))
            made = (MadeModel(c, folder / QUANTIZED_FOLDER) for c, folder in kept.items())
            found.made = found.made or next((m for m in made if m.folder.exists()), None)
            for trial in found.trials if rest else ():
                first_news(trial)
            run(rest, update)
        if request.shipping.options.speed:
            _time(experiment, found)
        if not found.api_change:
            found.without_pins = try_without_pins(experiment, found.verdicts)
        if not request.options.spans_only:
            if found.api_change and found.api_change.last_with:
                _try_the_way_out(experiment, found, found.api_change)
            if found.verdicts.symptoms:
                _follow_up(experiment, found, dated, added)
            elif request.recipe and request.recipe.quantizes and found.verdicts.passes:
                found.remedies = try_improvements(experiment, _most_in_need(found))
    except KeyboardInterrupt:
        if not found.trials:
            raise
        found.interrupted = True
    return found


def _prepare(experiment: Experiment, found: Triage, stacks: list[Stack]) -> TriageTrial | None:
    """Make what all the trials share. If they need it and it fails, return that trial."""
    shipping = found.request.shipping
    if quantizer := shipping.quantize_on:
        if failed := experiment.quantize_once(experiment.stack_like(quantizer)):
            return failed
        if shipping.options.save:
            found.made = MadeModel(quantizer.column, experiment.quantized_once)
    # One file that passes on each release may still give other answers on each.
    if shipping.baseline or (shipping.one_file and stacks[1:]):
        baseline = experiment.stack_like(shipping.baseline) if shipping.baseline else stacks[-1]
        if failed := experiment.take_baseline(baseline):
            return failed if shipping.baseline else None
        found.baseline = baseline.column
    return None


def _supplied_a_path(found: Triage) -> bool:
    """Where the script stopped at a path of the reporter's, provide what it expects there."""
    origins = [trial.seen.failure.origin for trial in found.trials if trial.seen.failure]
    if not (staged := found.staged) or len(staged.supplied) >= _MOST_SUPPLIED:
        return False
    changed = [staged.supply(origin.place) for origin in origins if origin.place]
    changed += [staged.withdraw(origin.in_the_way) for origin in origins if origin.in_the_way]
    return any(changed)


def _api_change(engine: Engine, found: Triage, leading: list[Column]) -> ApiChange | None:
    """If the first of these releases to stop lacks a part of ORT's API, find who has it."""
    stopped = (trial for trial in found.trials if trial.seen.trouble)
    trial = min(stopped, key=lambda trial: leading.index(trial.column), default=None)
    if trial and trial.seen.failure and (missing := trial.seen.failure.origin.missing):
        release = Column(trial.stack.ort or "")
        release = release if release in releases() and not trial.stack.wheel else releases()[-1]
        with engine.progress(f"Asking the releases for {missing.word}"):
            change = find_change(engine, missing, trial.column, release, found.request.confined)
        # An attribute that `__init__` sets cannot be seen on its class, in any release.
        unseen = not (change.last_with or change.first_with or trial.seen.failure.origin.lacks)
        found.api_change = None if unseen else change
    return found.api_change


def _try_the_way_out(experiment: Experiment, found: Triage, change: ApiChange) -> None:
    """Run the script as it should now read or, if a package makes the call, on an older ORT."""
    script, column = found.request.given, change.column
    assert isinstance(script, Script)
    assert change.last_with
    stack, source = found.verdicts.trials[column].stack, rewritten(script.source, change)
    if change.missing.caller:
        column, stack = change.last_with, experiment.stack_like(stack_named(change.last_with))
    elif source != script.source:
        request = copy(found.request)
        request.given = replace(script, source=source)
        experiment = Experiment(experiment.engine, request)
        change.changed_lines = changed_statements(script.source, source)
    else:
        return
    with experiment.engine.progress(f"Trying the change on {column}"):
        trial = experiment.trial(column, stack)
    missing = trial.seen.failure and trial.seen.failure.origin.missing
    change.mended = trial if trial.passed or (trial.failed and not missing) else None


def _seeks_other_than_numbers(found: Triage) -> bool:
    """Whether `--match` or the reported release names a symptom other than wrong numbers."""
    if found.request.match:
        return not any(trial.saturates and trial.matched is not None for trial in found.trials)
    reported = [trial for trial in found.trials if trial.column == found.request.reported]
    return any(trial.failed and not trial.wrong_numbers for trial in reported)


def _time(experiment: Experiment, found: Triage) -> None:
    for trial in found.verdicts.trials.values():
        if trial.seen.compared:
            trial.seen.measured.update(figures := experiment.timed(trial.stack))
            trial.seen.remarks += [] if figures else ["It could not be timed."]
            experiment.engine.release(trial.stack)


def _most_in_need(found: Triage) -> TriageTrial:
    """Return the slowest of the trials that passed, or else the reported or the newest."""
    passed = [trial for trial in found.verdicts.trials.values() if trial.passed]
    return max(
        reversed(passed),
        key=lambda trial: (
            max(trial.seen.measured.get(TIME_RATIO, 0), SLOWER),
            trial.column == found.request.reported,
        ),
    )


def _refuse_if_unfit(request: Request, trials: list[TriageTrial], adds_packages: bool) -> None:
    slips = [trial for trial in trials if trial.seen.stage == Stage.CHECK and trial.seen.no_answer]
    if slips and not any(trial.passed or trial.wrong_numbers for trial in trials):
        failure = slips[-1].seen.failure
        lacking = failure and failure.type == "ModuleNotFoundError"
        hint = " It runs beside each release: add a package there with --with." if lacking else ""
        raise BadInput(f"On {slips[-1].column}, {slips[-1].detail.rstrip('.')}.{hint}")
    supported = [trial for trial in trials if trial.judgement.verdict != Verdict.UNSUPPORTED]
    if supported and all(trial.unfit for trial in supported):
        last = supported[-1]
        why, failure = f"{last.seen.ending}".rstrip("."), last.seen.failure
        if last.seen.in_reference:
            unfit = failure and failure.type == UnfitReference.__name__
            why = failure.message if failure and unfit else f"the float model fails: {why}"
        if last.seen.in_reference and last.seen.stage == Stage.RUN:
            flags = "and --eval-data" if request.shipping.options.eval_data else "or --shape"
            why += f". Give data that suits it with --data {flags}"
        causes = [what_is_wrong(known) for known in last.known if last.seen.in_reference]
        raise BadInput(" ".join([f"On {last.column}, {why}.", *causes[:1]]))
    if adds_packages and all(trial.seen.limit and not trial.packages for trial in trials):
        raise NoAnswer(trials[-1].detail)


def _follow_up(
    experiment: Experiment, found: Triage, dated: dict[Column, Stack], added: list[str]
) -> None:
    """Find what the symptom follows, and what cures it."""
    verdicts, request = found.verdicts, found.request
    assert verdicts.main_symptom
    example = verdicts.example(verdicts.main_symptom)
    pairs = boundaries(verdicts)[-MOST_BOUNDARIES:]
    if request.options.deps == "today":
        then = experiment.trial(Column(f"{example.column} as of its day"), dated[example.column])
        if (then.failed or then.passed) and not then.same_as(example):
            pairs.insert(0, (then, replace(example, column=Column(f"{example.column} today"))))
    if example.seen.too_new or (example.seen.failure and example.seen.failure.origin.missing):
        pairs = []  # the cause is known
    suspects = list(dict.fromkeys([*SUSPECTS, *added]))
    for before, after in pairs:
        with experiment.engine.progress(f"Comparing {before.column} with {after.column}"):
            found.blames.append(blame(experiment, before, after, suspects))
    if request.recipe and request.recipe.quantizes:
        found.remedies = try_remedies(experiment, example, verdicts)
