"""A healthy model as a regression test: what the `ort_release` fixture gives a test.

The model is quantized and run in the release's own stack. The assertions run in pytest.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from quantrepro.core.errors import BadInput
from quantrepro.core.shell import command_line
from quantrepro.core.text import plain
from quantrepro.engine.engine import Engine
from quantrepro.guest.check_options import CheckOptions
from quantrepro.guest.files import EXPECTED_FILE, OUTPUTS_FILE, read_batches
from quantrepro.guest.graphs import Array
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import AlreadyQuantized
from quantrepro.inputs.arguments import parse_options
from quantrepro.inputs.from_python import Data, File, data_file, typed_options
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.runtimes import on_option
from quantrepro.stacks.stack import Stack
from quantrepro.trials.model_input import FLAGGED, ModelInput, read_input
from quantrepro.trials.outcome import JobSettings, Outcome
from quantrepro.trials.recipes import StagedModel, try_recipe

if TYPE_CHECKING:
    from quantrepro.inputs.declared import Batch


@dataclass(frozen=True, repr=False)
class CheckedModel:
    """A quantized model that has loaded and run. Each list has an item for each batch."""

    actual: list[list[Array]]
    """Its outputs."""
    expected: list[list[Array]]
    """The float model's or, without one, its own with graph optimization off."""
    batches: "Sequence[Batch]"
    measured: dict[str, float]
    problem: str | None
    """What the judge of numbers has against it, or that its work fell back to the CPU."""
    labels: Sequence[Array] = ()
    """Those of the data, if it has any."""

    def assert_sound(self) -> None:
        """Fail if the judge found a fault or a collapse, or could compare nothing."""
        __tracebackhide__ = True
        if self.problem:
            raise AssertionError(self.problem)

    def __repr__(self) -> str:
        return f"<CheckedModel: {', '.join(f'{k} {v:.3g}' for k, v in self.measured.items())}>"


class Release:
    """One of the releases that `--ort` names, on a runtime. A test that cannot run is skipped."""

    def __init__(self, engine: Engine, stack: Stack, folder: Path) -> None:
        self.version, self.runtime = str(stack.column), stack.runtime
        self.commands: list[str] = []
        """For each model that the test has tried, the `triage` command that looks into it."""
        self.ran = False
        self._engine, self._stack, self._folder = engine, stack, folder

    def quantize(
        self,
        model: File,
        transform: str,
        *,
        data: Data | None = None,
        eval_data: Data | None = None,
        processor: File | None = None,
        pre_process: bool = False,
        **options: Any,
    ) -> CheckedModel:
        """Apply `static`, `dynamic`, `nbits` or `float16` with ORT's options, and run that."""
        __tracebackhide__ = True
        if transform not in (names := [each.name for each in FLAGGED]):
            _fail(f"The transform is one of {', '.join(names)}, not {transform!r}.")
        typed = typed_options(options)
        words = [f"--{transform}", *(word for each in typed for word in ("--option", each))]
        words += ["--pre-process"] if pre_process else []
        try:
            recipe = Recipe(transform, parse_options(typed), {} if pre_process else None)
        except BadInput as error:
            _fail(str(error))
        return self._check(model, recipe, words, data, eval_data, None, processor)

    def load(
        self,
        model: File,
        *,
        data: Data | None = None,
        reference: File | None = None,
        processor: File | None = None,
    ) -> CheckedModel:
        """Run a model that is quantized already. A release that cannot load it fails the test."""
        __tracebackhide__ = True
        return self._check(
            model, Recipe(AlreadyQuantized.name), [], data, None, reference, processor
        )

    def __repr__(self) -> str:
        return f"<{self._name}>"

    @property
    def _name(self) -> str:
        return self._stack.in_words if self._stack.runs_on else f"ORT {self.version}"

    def _check(
        self,
        model: File,
        recipe: Recipe,
        words: list[str],
        data: Data | None,
        eval_data: Data | None,
        reference: File | None,
        processor: File | None,
    ) -> CheckedModel:
        __tracebackhide__ = True
        number = len(self.commands)
        try:
            # Batches are saved in the test's own folder, where the `triage` command finds them.
            files = {
                "--data": data_file(data, self._folder / f"data-{number}.npz"),
                "--eval-data": data_file(eval_data, self._folder / f"eval-data-{number}.npz"),
                "--reference": None if reference is None else Path(reference),
            }
            named = None if processor is None else os.fspath(processor)
            sources = files["--data"], files["--eval-data"], files["--reference"]
            given = read_input(Path(model), recipe, *sources, processor=named)
            given.check_names()
        except BadInput as error:
            _fail(str(error))
        words += [word for flag, path in files.items() if path for word in (flag, str(path))]
        words += ["--processor", named] if named else []
        words += ["--ort", self._stack.as_typed, *on_option(self.runtime)]
        self.commands.append(command_line(["quantrepro", "triage", os.fspath(model), *words]))
        return self._run(given)

    def _run(self, given: ModelInput) -> CheckedModel:
        __tracebackhide__ = True
        options = CheckOptions(must_load=not given.recipe.quantizes, hand_back_outputs=True)
        with self._engine.cache.folder() as folder:
            staged, outbox = StagedModel.of(given, folder / "files"), folder / "outbox"
            settings = JobSettings(outbox=outbox)
            outcome = try_recipe(self._engine, self._stack, given.recipe, staged, options, settings)
            self._stop_unless_it_ran(outcome, (outbox / EXPECTED_FILE).exists())
            actual, expected = (
                [list(batch.values()) for batch in read_batches(outbox / name)]
                for name in (OUTPUTS_FILE, EXPECTED_FILE)
            )
        clean = outcome.verdict == Verdict.CLEAN
        problem = None if clean else plain(f"On {self._name}, {outcome.detail}")
        batches = given.evaluation or given.batches
        return CheckedModel(actual, expected, batches, outcome.figures, problem, given.labels)

    def _stop_unless_it_ran(self, outcome: Outcome, has_outputs: bool) -> None:
        """A release that cannot be installed is no skip, since it was asked for."""
        __tracebackhide__ = True
        seen, no_answer = outcome.seen, outcome.verdict == Verdict.ERROR or not outcome.packages
        if outcome.verdict == Verdict.UNSUPPORTED and not (no_answer or outcome.fell_back):
            pytest.skip(f"{self._name}: {outcome.detail}")
        self.ran = True
        if seen.trouble and (no_answer or seen.signal or not has_outputs):
            if seen.too_new:  # which triage would otherwise call unsupported
                self.commands[-1] += f" --baseline {command_line([self._stack.as_typed])}"
            said = "there is no answer" if no_answer else f"the {seen.stage.value} stage fails"
            _fail(f"On {self._name} {said}: {outcome.detail}\n{seen.too_new or ''}".strip())


def _fail(message: str) -> NoReturn:
    __tracebackhide__ = True
    raise pytest.fail.Exception(plain(message)) from None
