"""Trying recipes on a user's model, on any stack."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from quantrepro.core.columns import Column
from quantrepro.engine.engine import Engine
from quantrepro.guest.check_options import CheckOptions, Scrutiny
from quantrepro.guest.files import DATA_FILES, OUTPUTS_FILE, QUANTIZED_FOLDER
from quantrepro.guest.recipe import Recipe
from quantrepro.inputs.files import link_folder, link_or_copy
from quantrepro.known.symptoms import recognize
from quantrepro.stacks.stack import Stack
from quantrepro.triage.dependencies import extra_requirements
from quantrepro.triage.experiment import Experiment
from quantrepro.triage.request import Request
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.model_input import ModelInput
from quantrepro.trials.recipes import StagedModel, try_recipe


@dataclass(frozen=True)
class ModelExperiment(Experiment):
    given: ModelInput
    staged: StagedModel
    options: CheckOptions
    keep_in: Mapping[Stack, Path] = field(default_factory=dict)
    """The stacks whose trial hands its quantized model back, each with where."""

    @classmethod
    def of(cls, engine: Engine, request: Request, given: ModelInput) -> "ModelExperiment":
        extra = extra_requirements(request.options.with_, [])
        staged = StagedModel.of(given, Path(tempfile.mkdtemp(dir=engine.cache.scratch)))
        shipping = request.shipping
        time_from = 0 if shipping.options.speed else None
        options = CheckOptions(
            check=shipping.check, must_load=shipping.must_load, time_from=time_from
        )
        return cls(engine, request, extra, given, staged, options)

    def checking(self, **changes: Any) -> "ModelExperiment":
        """Return the same experiment with other `CheckOptions`."""
        return replace(self, options=replace(self.options, **changes))

    def trial(self, column: Column, stack: Stack) -> TriageTrial:
        outbox = self.keep_in.get(stack)
        keeping = self.checking(hand_back_model=bool(outbox))
        return keeping._try(column, stack, self.given.recipe, outbox)

    def of_the_float_model(self) -> "ModelExperiment":
        """For a model that came quantized, return an experiment that quantizes its reference."""
        if not self.given.reference:
            return self
        given = replace(self.given, model=self.given.reference, reference=None)
        staged = StagedModel.of(given, Path(tempfile.mkdtemp(dir=self.engine.cache.scratch)))
        return replace(self, given=given, staged=staged).checking(must_load=False, baseline=None)

    def with_model_in(self, model_folder: Path) -> "ModelExperiment":
        """Return the same experiment, with another copy of the float model."""
        folder = Path(tempfile.mkdtemp(dir=self.engine.cache.scratch))
        link_folder(model_folder, folder)
        for data in self.staged.folder.glob(DATA_FILES):
            link_or_copy(data, folder / data.name)
        return replace(self, staged=replace(self.staged, folder=folder))

    def trial_of(
        self,
        recipe: Recipe,
        column: Column,
        stack: Stack,
        quantize_on: Stack | None = None,
        made: Path | None = None,
    ) -> TriageTrial:
        """Try another recipe. `quantize_on` stands in for the request's.

        `made` is the folder of the recipe's model, if the right release has made it already.
        """
        quantizer = quantize_on or self.request.shipping.quantize_on
        # The judge compares a model with its pre-processed source, which only making it gives.
        made = made if recipe.pre_process is None or quantizer else None
        if not (quantizer or made):
            return self._try(column, stack, recipe)
        with self.engine.cache.folder() as folder:
            ignore = shutil.ignore_patterns(QUANTIZED_FOLDER)
            shutil.copytree(self.staged.folder, folder, True, ignore, dirs_exist_ok=True)
            own = replace(self, staged=replace(self.staged, folder=folder))
            if made:
                link_folder(made, folder / QUANTIZED_FOLDER)
            elif quantizer and (failed := own.quantize_once(self.stack_like(quantizer), recipe)):
                return failed
            return own._try(column, stack, recipe)

    def quantize_once(self, stack: Stack, recipe: Recipe) -> TriageTrial | None:
        """Stage the model that later trials run as it is. Return the trial if it made none."""
        making = self.checking(scrutiny=Scrutiny.NONE, hand_back_model=True, must_load=False)
        trial = making._try_and_stage(stack, recipe, QUANTIZED_FOLDER)
        return trial if trial.seen.trouble else None

    def take_baseline(self, stack: Stack) -> TriageTrial:
        """Stage the outputs that later trials are compared with, unless the trial fails."""
        running = self.checking(scrutiny=Scrutiny.NONE, hand_back_outputs=True)
        return running._try_and_stage(stack, self.given.recipe, OUTPUTS_FILE)

    def _try_and_stage(self, stack: Stack, recipe: Recipe, handed_back: str) -> TriageTrial:
        with self.engine.cache.folder() as folder:
            trial = self._try(stack.column, stack, recipe, outbox := folder / "outbox")
            if not trial.seen.trouble:
                shutil.move(outbox / handed_back, self.staged.folder)
        return trial

    def _try(
        self, column: Column, stack: Stack, recipe: Recipe, outbox: Path | None = None
    ) -> TriageTrial:
        settings = replace(self.settings, outbox=outbox)
        outcome = try_recipe(self.engine, stack, recipe, self.staged, self.options, settings)
        seen = self.shareable(outcome.seen) if outcome.packages else outcome.seen
        recognized = recognize(self.request.known, seen, column)
        return self.finished(
            column, outcome, self.with_allocation_named(seen, recognized), recognized
        )
