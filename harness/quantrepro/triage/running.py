"""Triage as a library call: try every release, and then whatever their verdicts call for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.core.progress import Update
from quantrepro.engine.engine import Engine
from quantrepro.engine.sandbox import require_sandbox
from quantrepro.guest.observing import UnfitReference
from quantrepro.inputs.script import Script
from quantrepro.judge.observation import Stage
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.stack import Stack, package_of
from quantrepro.triage.blame import SUSPECTS, Blame, blame, boundaries
from quantrepro.triage.dependencies import as_of_today, extra_requirements, with_extra, without
from quantrepro.triage.experiment import Experiment
from quantrepro.triage.failures import Verdicts
from quantrepro.triage.remedies import Remedies, try_remedies
from quantrepro.triage.request import Request
from quantrepro.triage.trial import TriageTrial

MOST_BOUNDARIES = 8


@dataclass
class Triage:
    """What was found. Each step adds to it, so that a Ctrl-C loses nothing."""

    request: Request
    left_out: list[str] = field(default_factory=list)
    """The entries beside a script that trials went without."""
    trials: list[TriageTrial] = field(default_factory=list)
    blames: list[Blame] = field(default_factory=list)
    remedies: Remedies | None = None
    diverges: dict[Column, str | None] = field(default_factory=dict)
    interrupted: bool = False

    @property
    def verdicts(self) -> Verdicts:
        return Verdicts(self.trials, self.request.reported, self.request.match)


def triage(
    engine: Engine, request: Request, first_news: Callable[[TriageTrial], None] = lambda _: None
) -> Triage:
    """`first_news` is told of the reported and the newest release, if others are yet to run.

    Raises `BadInput` if those two show that the input cannot be tried.
    """
    declared = request.given.requires if isinstance(request.given, Script) else ()
    extra = extra_requirements(request.options.with_, declared)
    added = [package_of(requirement.name) for requirement in extra]
    bases = without(request.stacks, request.options.without)
    dated = {base.column: with_extra(base, extra) for base in bases}
    stacks = {c: as_of_today(s) if request.options.deps == "today" else s for c, s in dated.items()}
    if request.options.sandbox:
        require_sandbox()
    experiment = Experiment(engine, request)
    found = Triage(request, experiment.left_out)

    def run(columns: list[Column], update: Update) -> None:
        for trial in experiment.trials((column, stacks[column]) for column in columns):
            found.trials.append(trial)
            update(len(found.trials), len(stacks))

    try:
        # The reported and the newest release go first, and may show that there is no point.
        leading = list(dict.fromkeys(filter(None, [request.reported, list(stacks)[-1]])))
        rest = [column for column in stacks if column not in leading]
        with engine.progress(f"Running {len(stacks)} trials") as update:
            run(leading, update)
            found.trials.sort(key=lambda trial: leading.index(trial.column))
            _refuse_if_unfit(found.trials, bool(added))
            for trial in found.trials if rest else ():
                first_news(trial)
            run(rest, update)
        verdicts = found.verdicts
        for trial in map(verdicts.example, verdicts.failures):
            if trial.wrong_numbers:
                located = experiment.trial(trial.column, trial.stack, locate=True)
                found.diverges[trial.column] = located.seen.diagnosis.diverges
        if verdicts.symptoms and not request.options.spans_only:
            _follow_up(experiment, found, dated, added)
    except KeyboardInterrupt:
        if not found.trials:
            raise
        found.interrupted = True
    return found


def _refuse_if_unfit(trials: list[TriageTrial], adds_packages: bool) -> None:
    supported = [trial for trial in trials if trial.judgement.verdict != Verdict.UNSUPPORTED]
    if supported and all(trial.unfit for trial in supported):
        last = supported[-1]
        why, failure = f"{last.seen.ending}".rstrip("."), last.seen.failure
        if last.seen.in_reference:
            unfit = failure and failure.type == UnfitReference.__name__
            why = failure.message if failure and unfit else f"the float model fails: {why}"
        if last.seen.in_reference and last.seen.stage == Stage.RUN:
            why += ". Give data that suits it with --data or --shape"
        raise BadInput(f"On {last.column}, {why}.")
    if adds_packages and all(trial.seen.limit and not trial.packages for trial in trials):
        raise NoAnswer(trials[-1].detail)


def _follow_up(
    experiment: Experiment, found: Triage, dated: dict[Column, Stack], added: list[str]
) -> None:
    """Find what the symptom follows, and what cures it."""
    verdicts, request = found.verdicts, found.request
    # With no one symptom chosen, what matters most is the newest.
    newest = max(verdicts.symptoms, key=lambda s: list(dated).index(s.columns[-1]))
    example, pairs = verdicts.example(newest), boundaries(verdicts)[-MOST_BOUNDARIES:]
    if request.options.deps == "today":
        then = experiment.trial(Column(f"{example.column} as of its day"), dated[example.column])
        if (then.failed or then.passed) and not then.same_as(example):
            pairs.insert(0, (then, replace(example, column=Column(f"{example.column} today"))))
    suspects = list(dict.fromkeys([*SUSPECTS, *added]))
    for before, after in pairs:
        with experiment.engine.progress(f"Comparing {before.column} with {after.column}"):
            found.blames.append(blame(experiment, before, after, suspects))
    if request.recipe and request.recipe.quantizes:
        found.remedies = try_remedies(experiment, example)
