"""Trying recipes on a user's model, on any stack."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from quantrepro.core.columns import Column
from quantrepro.engine.engine import Engine
from quantrepro.guest.check_options import CheckOptions, Scrutiny
from quantrepro.guest.files import OUTPUTS_FILE, QUANTIZED_FOLDER
from quantrepro.guest.recipe import Recipe
from quantrepro.known.symptoms import recognize
from quantrepro.stacks.stack import Stack
from quantrepro.triage.dependencies import extra_requirements
from quantrepro.triage.experiment import Experiment
from quantrepro.triage.request import Request
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.model_input import ModelInput
from quantrepro.trials.recipes import StagedModel, time_recipe, try_recipe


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
        options = CheckOptions(check=request.shipping.check, must_load=request.shipping.must_load)
        return cls(engine, request, extra, given, staged, options)

    def checking(self, **changes: Any) -> "ModelExperiment":
        """Return the same experiment with other `CheckOptions`."""
        return replace(self, options=replace(self.options, **changes))

    def trial(self, column: Column, stack: Stack) -> TriageTrial:
        outbox = self.keep_in.get(stack)
        keeping = self.checking(hand_back_model=bool(outbox))
        return keeping._try(column, stack, self.given.recipe, outbox)

    def trial_of(
        self, recipe: Recipe, column: Column, stack: Stack, quantize_on: Stack | None = None
    ) -> TriageTrial:
        """Try another recipe. `quantize_on` stands in for the request's."""
        with self._prepared_for(recipe, quantize_on) as (prepared, failed):
            return failed or prepared._try(column, stack, recipe)

    def timed(self, stack: Stack, recipe: Recipe | None = None) -> dict[str, float]:
        """Return the figures of `--speed`, for the request's recipe or another."""
        preparing = self._prepared_for(recipe) if recipe else nullcontext((self, None))
        with self.engine.progress(f"Timing {stack.column}"), preparing as (prepared, failed):
            if failed:
                return {}
            recipe = recipe or self.given.recipe
            return time_recipe(self.engine, stack, recipe, prepared.staged, self.settings)

    def quantize_once(self, stack: Stack, recipe: Recipe) -> TriageTrial | None:
        """Stage the model that later trials run as it is. Return the trial if it made none."""
        making = self.checking(scrutiny=Scrutiny.NONE, hand_back_model=True, must_load=False)
        trial = making._try_and_stage(stack, recipe, QUANTIZED_FOLDER)
        return trial if trial.seen.trouble else None

    def take_baseline(self, stack: Stack) -> TriageTrial:
        """Stage the outputs that later trials are compared with, unless the trial fails."""
        running = self.checking(scrutiny=Scrutiny.NONE, hand_back_outputs=True)
        return running._try_and_stage(stack, self.given.recipe, OUTPUTS_FILE)

    @contextmanager
    def _prepared_for(
        self, recipe: Recipe, quantize_on: Stack | None = None
    ) -> Iterator[tuple["ModelExperiment", TriageTrial | None]]:
        """Where one release quantizes for all, give an experiment that holds this recipe's model,
        and the trial that failed to make it, if one did.
        """
        if not (quantizer := quantize_on or self.request.shipping.quantize_on):
            yield self, None
            return
        with self.engine.cache.folder() as folder:
            ignore = shutil.ignore_patterns(QUANTIZED_FOLDER)
            shutil.copytree(self.staged.folder, folder, True, ignore, dirs_exist_ok=True)
            own = replace(self, staged=replace(self.staged, folder=folder))
            yield own, own.quantize_once(self.stack_like(quantizer), recipe)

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
