"""What triage found, as data."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from quantrepro.core.columns import Column
from quantrepro.inputs.neighbours import Staged
from quantrepro.judge.figures import SIZE_RATIO
from quantrepro.triage.api_changes import ApiChange
from quantrepro.triage.blame import Blame
from quantrepro.triage.failures import Verdicts
from quantrepro.triage.pins import WithoutPins
from quantrepro.triage.remedies import Remedies
from quantrepro.triage.request import Request
from quantrepro.triage.trial import TriageTrial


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

    def add(self, trial: TriageTrial) -> None:
        """A trial takes the place of any earlier one on its release."""
        self.trials = [*(each for each in self.trials if each.column != trial.column), trial]
        vars(self).pop("verdicts", None)

    def stop_at(self, trial: TriageTrial) -> None:
        """Note the failure of what all other trials need, as all that is found."""
        self.unprepared = True
        self.add(trial)

    @cached_property
    def verdicts(self) -> Verdicts:
        if self.unprepared:  # whatever was sought, this is what stands in its way
            return Verdicts(self.trials, None, None)
        return Verdicts(self.trials, self.request.reported, self.request.match)

    @property
    def costly(self) -> TriageTrial | None:
        """Of the trials that passed, the one whose model is slower or larger than it should be."""

        def need(trial: TriageTrial) -> tuple[bool, bool, bool, bool]:
            grew = trial.figures.get(SIZE_RATIO, 0) > 1
            return (
                trial.could_be_smaller,
                trial.is_slower,
                grew,
                trial.column == self.request.reported,
            )

        passed = (trial for trial in reversed(self.verdicts.trials.values()) if trial.passed)
        return max((trial for trial in passed if any(need(trial)[:3])), key=need, default=None)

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
        sound = (trial.passed and not trial.seen.diagnosis.saturation_excused for trial in ran)
        return self.made if ran and all(sound) else None
