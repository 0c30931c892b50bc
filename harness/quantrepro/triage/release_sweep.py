"""Trying an experiment on every release: the leading ones first, and then the rest."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.core.progress import Update
from quantrepro.core.text import counted
from quantrepro.judge.observation import Stage
from quantrepro.judge.verdict import Verdict
from quantrepro.known.advice import what_is_wrong
from quantrepro.triage.experiment import Experiment
from quantrepro.triage.result import Triage
from quantrepro.triage.trial import TriageTrial

FirstNews = Callable[[TriageTrial], None]
"""It is told of the reported and the newest release, if others are yet to run."""


@dataclass(frozen=True)
class ReleaseSweep:
    found: Triage
    columns: list[Column]
    update: Update

    @property
    def leading(self) -> list[Column]:
        """The reported and the newest release, which may show that there is no point."""
        return list(dict.fromkeys(filter(None, [self.found.request.reported, self.columns[-1]])))

    def run(self, experiment: Experiment, columns: Iterable[Column]) -> None:
        for trial in experiment.trials((column, experiment.stacks[column]) for column in columns):
            self.found.add(trial)
            self.update(len(self.found.trials), len(self.columns))

    def run_the_rest(self, experiment: Experiment, first_news: FirstNews) -> None:
        """Raises `BadInput` if the leading releases have shown that the input cannot be tried."""
        self.found.trials.sort(key=lambda trial: self.leading.index(trial.column))
        refuse_if_unfit(experiment, self.found.trials)
        if rest := [column for column in self.columns if column not in self.leading]:
            for trial in self.found.trials:
                first_news(trial)
            self.run(experiment, rest)


@contextmanager
def release_sweep(experiment: Experiment, found: Triage) -> Iterator[ReleaseSweep]:
    columns = list(experiment.stacks)
    with experiment.engine.progress(f"Running {counted(len(columns), 'trial')}") as update:
        yield ReleaseSweep(found, columns, update)


def refuse_if_unfit(experiment: Experiment, trials: list[TriageTrial]) -> None:
    slips = [trial for trial in trials if trial.seen.stage == Stage.CHECK and trial.seen.no_answer]
    if slips and not any(trial.passed or trial.wrong_numbers for trial in trials):
        lacking = slips[-1].failure and slips[-1].failure.type == "ModuleNotFoundError"
        hint = " It runs beside each release: add a package there with --with." if lacking else ""
        raise BadInput(f"On {slips[-1].column}, {slips[-1].detail.rstrip('.')}.{hint}")
    supported = [trial for trial in trials if trial.judgement.verdict != Verdict.UNSUPPORTED]
    if supported and all(trial.unfit for trial in supported):
        raise BadInput(_why_unfit(experiment, supported[-1]))
    if experiment.extra and all(trial.seen.limit and not trial.packages for trial in trials):
        raise NoAnswer(trials[-1].detail)


def _why_unfit(experiment: Experiment, trial: TriageTrial) -> str:
    seen, why = trial.seen, f"{trial.seen.ending}".rstrip(".")
    if not seen.in_reference:
        return f"On {trial.column}, {why}."
    alone = experiment.request.lacks_float_model
    reference = "on the CPU, which gives the outputs to expect, it" if alone else "the float model"
    why = (
        seen.failure.message
        if seen.failure and seen.reference_is_unfit
        else f"{reference} fails: {why}"
    )
    if seen.stage == Stage.RUN:
        flags = "and --eval-data" if experiment.request.shipping.options.eval_data else "or --shape"
        why += f". Give data that suits it with --data {flags}"
    return " ".join([f"On {trial.column}, {why}.", *map(what_is_wrong, trial.known[:1])])
