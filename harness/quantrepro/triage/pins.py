"""Whether a failure is due to the versions that the user asked for, found by leaving them free."""

from collections.abc import Collection
from dataclasses import dataclass

from packaging.version import Version

from quantrepro.stacks.stack import package_of
from quantrepro.triage.experiment import Experiment
from quantrepro.triage.failures import Verdicts
from quantrepro.triage.trial import TriageTrial


@dataclass(frozen=True)
class Pin:
    package: str
    asked: str
    """The version that the user's requirement gave."""
    usual: str
    """The version that the release has without it."""

    @property
    def too_old(self) -> bool:
        return Version(self.asked) < Version(self.usual)


@dataclass(frozen=True)
class WithoutPins:
    failed: TriageTrial
    """The trial with the user's pins."""
    trial: TriageTrial
    """The same release, without those in `pins`."""
    pins: list[Pin]
    """If `trial` passed, the one pin that is to blame or, where no single one is, them all."""


def try_without_pins(experiment: Experiment, verdicts: Verdicts) -> WithoutPins | None:
    """Try the reported release if it failed, or else the newest that did."""
    stopped = {c: trial for c, trial in verdicts.trials.items() if _may_be_pins(trial)}
    pinned = [package_of(each.name) for each in experiment.extra if each.specifier]
    if not (stopped and pinned):
        return None
    failed = stopped[verdicts.reported if verdicts.reported in stopped else list(stopped)[-1]]
    together = _without(experiment, failed, pinned)
    if together and together.trial.passed and together.pins[1:]:
        singly = (_without(experiment, failed, [pin.package]) for pin in together.pins)
        return next((one for one in singly if one and one.trial.passed), together)
    return together


def _may_be_pins(trial: TriageTrial) -> bool:
    return bool(trial.failed or (trial.seen.ending and not trial.unfit))


def _without(
    experiment: Experiment, failed: TriageTrial, packages: Collection[str]
) -> WithoutPins | None:
    base = next(stack for stack in experiment.request.stacks if stack.column == failed.column)
    with experiment.engine.progress(f"Trying {failed.column} without the pins"):
        trial = experiment.trial(failed.column, experiment.stack_like(base, unpinned=packages))
    before, after = failed.packages, trial.packages
    in_both = [package for package in packages if package in before and package in after]
    pins = [Pin(p, before[p], after[p]) for p in in_both if before[p] != after[p]]
    return WithoutPins(failed, trial, pins) if pins else None
