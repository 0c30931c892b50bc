"""The search's dealings with ORT: the survey, each candidate, and the winner's file.

Figures are taken on a runtime that runs at its real speed, which is the CPU if no other does. One
that is emulated gets a single batch of each candidate, and the judge of numbers for the winner.
"""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec
from packaging.version import Version

from quantrepro.core.errors import BadInput
from quantrepro.engine.engine import Engine
from quantrepro.guest.check_options import CheckName
from quantrepro.guest.files import (
    DATA_FILE,
    EVALUATION_FILE,
    MODEL_FILE,
    QUANTIZED_FOLDER,
    cost_of,
    save_batches,
)
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.search.measuring import measure_file, run_briefly, screen_recipe
from quantrepro.guest.search.surveying import survey_model
from quantrepro.guest.search.workspace import CALIBRATION, CONFIRMATION, SCREENING, Workspace
from quantrepro.inputs.declared import Batch
from quantrepro.inputs.files import MIB, link_folder, link_or_copy
from quantrepro.inputs.model import UserModel
from quantrepro.inputs.samples import Samples
from quantrepro.judge.sites import Survey
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.stack import Stack
from quantrepro.trials.outcome import JobSettings, Outcome, outcome_of
from quantrepro.trials.recipes import StagedModel, sized_job, try_recipe

_SCREENED_NUMBERS, _USUAL_SIZE = 1_300_000, 100 * MIB
"""How many input numbers a candidate is screened on: fewer, the larger a model is than that."""
_LARGEST_IN_ONE_FILE = 1800 * MIB
_JUDGED_BATCHES = 2
_SECONDS_PER_BATCH = 60
_MOST_SLOWDOWN = 3


class Workbench:
    def __init__(
        self,
        engine: Engine,
        stacks: Sequence[Stack],
        model: UserModel,
        calibration: Sequence[Batch],
        searched: Samples,
        confirming: Samples,
        check: CheckName | None,
        settings: JobSettings = JobSettings(),  # noqa: B008 (it is frozen)
    ) -> None:
        """Candidates are screened on a part of the `searched` data.

        The oldest of the `stacks` makes them, and they must work on the runtime of each.
        """
        self.engine, self.stacks, self.model, self._settings = engine, stacks, model, settings
        self.quantizer = min(stacks, key=lambda stack: Version(stack.ort or "0")).on_cpu
        self._running = [replace(self.quantizer, runs_on=stack.runs_on) for stack in stacks]
        self.at_full_speed = list(filter(self._is_at_full_speed, self._running))
        self.measuring = self.at_full_speed or [self.quantizer]
        self.float_size = model.size
        self.external = self.float_size > _LARGEST_IN_ONE_FILE
        self._confirming, self._check = confirming, check
        # A check may need the labels, and only the data that confirms may have them.
        self.screening_check = check if searched.labels or not confirming.labels else None
        self._shared = Workspace(self._new_folder())
        screened = self._affordable(searched)
        self._shared.save_data(CALIBRATION, calibration)
        self._shared.save_data(SCREENING, screened.batches, screened.labels)
        self._shared.save_data(CONFIRMATION, confirming.batches, confirming.labels)
        files = self._shared.folder.glob("*.npz")
        self._size = self.float_size + sum(file.stat().st_size for file in files)
        self._batches = len(calibration) + len(confirming.batches)

    @property
    def float_folder(self) -> Path:
        """After the survey it holds the float model, in the form that is quickest to read."""
        return self._shared.float_folder

    def survey(self, runs: int) -> tuple[Outcome, Survey | None]:
        """So many `runs` of the float model are spent on ranking its weights."""
        with self.engine.cache.folder() as files:
            self.model.link_into(files)
            outcome = self._run(self.quantizer, survey_model, {"runs": runs}, files)
        found = outcome.seen.returned
        return outcome, msgspec.convert(found, Survey) if found else None

    def screen(self, recipe: Recipe, timed: bool, seconds: float | None) -> tuple[Outcome, Path]:
        """Return how a recipe did, and its model's folder, which lasts as long as the engine."""
        first, outbox = self.measuring[0], self._new_folder() / "outbox"
        arguments = {"recipe": asdict(recipe), "float_size": self.float_size}
        # The survey's time is the CPU's, and so no yardstick for another runtime's.
        arguments |= {"timed": timed or bool(first.runs_on), "check": self.screening_check}
        settings = replace(self._settings, outbox=outbox, seconds=seconds or self._settings.seconds)
        outcome, folder = (
            self._run(first, screen_recipe, arguments, None, settings),
            outbox / QUANTIZED_FOLDER,
        )
        others = () if outcome.seen.trouble else (s for s in self._running if s != first)
        tried = (self._run(s, run_briefly, {"model": str(folder / MODEL_FILE)}) for s in others)
        return next((each for each in tried if each.verdict != Verdict.CLEAN), outcome), folder

    def measure(self, model: Path, stack: Stack) -> Outcome:
        """Time a file, and measure it on all the data that confirms."""
        return self._run(stack, measure_file, {"model": str(model), "check": self._check})

    def judge(self, recipe: Recipe, folder: Path, stack: Stack) -> Outcome:
        """Ask the judge of numbers about a candidate's model, as `triage` would."""
        with self.engine.cache.folder() as files:
            link_folder(self.float_folder, files)
            link_folder(folder, files / QUANTIZED_FOLDER)
            link_or_copy(self._shared.data_file(CALIBRATION), files / DATA_FILE)
            batches = self._affordable(self._confirming).batches
            large = self.float_size > _USUAL_SIZE / 4 or not self._is_at_full_speed(stack)
            save_batches(files / EVALUATION_FILE, batches[: _JUDGED_BATCHES if large else None])
            staged = StagedModel(files, self._size)
            return try_recipe(self.engine, stack, recipe, staged, settings=self._settings)

    def _is_at_full_speed(self, stack: Stack) -> bool:
        launch = self.engine.stacks.get(stack).launch
        return not launch or launch.slowdown <= _MOST_SLOWDOWN

    def _affordable(self, samples: Samples) -> Samples:
        """Return at least two batches. Any first few of them are spread over all the data."""
        count, allowed = (
            len(samples.batches),
            _SCREENED_NUMBERS * min(1, _USUAL_SIZE / self.float_size),
        )
        chosen: list[int] = []
        for number in sorted(range(count), key=lambda n: f"{n:032b}"[::-1]):
            if (allowed := allowed - cost_of(samples.batches[number])) < 0 and chosen[1:]:
                break
            chosen.append(number)
        return samples.only(chosen)

    def _run(
        self,
        stack: Stack,
        call: Callable[..., Any],
        arguments: Mapping[str, Any],
        files: Path | None = None,
        settings: JobSettings | None = None,
    ) -> Outcome:
        job = sized_job(
            call, {"workspace": str(self._shared.folder), **arguments}, files, self._size
        )
        job = replace(job, seconds=job.seconds + _SECONDS_PER_BATCH * self._batches)
        return outcome_of(self.engine, stack, job, settings or self._settings)

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.engine.cache.scratch))


def check_slip(outcome: Outcome) -> BadInput:
    """Return the error for a user's check that failed by its own fault."""
    return BadInput(f"On {outcome.stack.in_words}, {outcome.detail.rstrip('.')}.")
