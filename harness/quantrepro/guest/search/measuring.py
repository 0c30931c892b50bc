"""The search's other jobs: make a candidate and screen it, and measure the winner's file."""

from __future__ import annotations

import gc
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterable, Mapping, NamedTuple, Sequence

from quantrepro.guest.check_options import CheckName
from quantrepro.guest.checking import hand_back
from quantrepro.guest.decoders import Decoder, Pass, float_steps
from quantrepro.guest.drift import QUANTIZATION, parameters_of, require
from quantrepro.guest.files import GivenData
from quantrepro.guest.graphs import Array
from quantrepro.guest.models import file_size
from quantrepro.guest.numbers.measures import OutputKind, output_error
from quantrepro.guest.numbers.quality import Tally
from quantrepro.guest.observing import Mismatch, running_reference, stage
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.recipe_steps import apply_recipe
from quantrepro.guest.runtimes import CPU, Session, SessionSettings
from quantrepro.guest.search.workspace import CALIBRATION, CONFIRMATION, SCREENING, Workspace
from quantrepro.guest.timing import note_time
from quantrepro.guest.transforms import EXTERNAL_DATA
from quantrepro.guest.trial import Trial, observed_trial
from quantrepro.guest.user_check import UserCheck
from quantrepro.judge.figures import FROM_THE_CHECK, SIZE_RATIO, TIME_RATIO
from quantrepro.judge.observation import Observation, Stage

_RANGES = "calibration_cache_path"
_BETWEEN_RUNTIMES = 0.05


class FloatRun(NamedTuple):
    batch: dict[str, Array]
    outputs: Sequence[Any]
    tokens: list[Array]
    """For a decoder, what each later step was given."""
    scores: list[Array]
    """What each of those steps gave."""


class Surveyed(NamedTuple):
    kinds: list[OutputKind]
    decoder: Decoder | None
    runs: list[FloatRun]
    seconds: float


def float_run(session: Session, decoder: Decoder | None, batch: Mapping[str, Array]) -> FloatRun:
    first = Pass(dict(batch), session.run(None, batch))
    steps = float_steps(decoder, session, first)
    tokens = [step.feeds[decoder.tokens] for step in steps if decoder]
    return FloatRun(*first, tokens, [step.outputs[0] for step in steps])


def screen_recipe(
    record: Observation,
    workspace: str,
    recipe: dict[str, Any],
    float_size: int,
    check: Any,
    timed: bool,
) -> None:
    """Hand back a recipe's model, and note its figures on the batches that the survey ran.

    Unless it is `timed` in turns, its time is that of this one run over the survey's.
    """
    shared, chosen = Workspace(Path(workspace)), Recipe(**recipe)
    with observed_trial(record, shared.model) as trial:
        quantized = _make(trial, shared, chosen)
        with stage(Stage.COMPARE):
            hand_back(quantized)
            trial.measured[SIZE_RATIO] = file_size(quantized) / float_size
            gc.collect()  # the quantizer's copies of the model
            with shared.survey.open("rb") as file:
                surveyed: Surveyed = pickle.load(file)  # which the survey wrote, in this stack
        if timed:
            note_time(trial, quantized, [run.batch for run in surveyed.runs], 0)
        measure = _Measure(trial, quantized, surveyed, check)
        try:
            measure.run(surveyed.runs, shared.labels(SCREENING))
        finally:
            trial.measured.setdefault(TIME_RATIO, measure.seconds / max(surveyed.seconds, 1e-6))


def measure_file(record: Observation, workspace: str, model: str, check: Any) -> None:
    """Note a file's time, and its figures on all the data that confirms it."""
    shared, quantized = Workspace(Path(workspace)), Path(model)
    with observed_trial(record, shared.model) as trial:
        with shared.survey.open("rb") as file:
            surveyed: Surveyed = pickle.load(file)._replace(runs=[])
        batches = shared.batches(CONFIRMATION)
        with running_reference():
            session = CPU.open(shared.model, SessionSettings())

        def run(batch: Mapping[str, Array]) -> FloatRun:
            with running_reference():
                return float_run(session, surveyed.decoder, batch)

        measure = _Measure(trial, quantized, surveyed, check)
        measure.run(map(run, batches), shared.labels(CONFIRMATION))
        note_time(trial, quantized, batches, 0, (measure.session, session))


def run_briefly(record: Observation, workspace: str, model: str) -> None:
    """Run one batch on the trial's runtime. It must do about as well there as on the CPU."""
    shared, quantized = Workspace(Path(workspace)), Path(model)
    with observed_trial(record, shared.model) as trial:
        with shared.survey.open("rb") as file:
            surveyed: Surveyed = pickle.load(file)
        right, summary = surveyed.runs[0], trial.summary(quantized)
        actual = trial.run_all(quantized, [right.batch])
        with running_reference():
            usual = [CPU.open(quantized, SessionSettings()).run(None, summary.fitted(right.batch))]
        with stage(Stage.COMPARE):
            there, here = (
                output_error(outputs, [list(right.outputs)], surveyed.kinds, summary.lengths_vary)
                for outputs in (actual, usual)
            )
            trial.compared = True
            if not there <= 2 * here + _BETWEEN_RUNTIMES:
                raise Mismatch(f"the relative error is {there:.2g}, and on the CPU {here:.2g}")


def _make(trial: Trial, shared: Workspace, recipe: Recipe) -> Path:
    with stage(Stage.QUANTIZE):
        making = Trial(shared.source(recipe), trial.record)
    making.folder = Path.cwd()
    # That the workspace keeps the weights apart must not show in the result.
    if not recipe.transform.saves_by_itself:
        making.using(**{EXTERNAL_DATA: recipe.keeps_weights_apart})
    calibration = shared.batches(CALIBRATION) if recipe.transform.calibrates else []
    if calibration and _RANGES in parameters_of(require(QUANTIZATION, recipe.transform.function)):
        making.using(**{_RANGES: str(shared.ranges(recipe))})
    return apply_recipe(
        making, replace(recipe, rewrites=(), opset=None), GivenData(calibration, [])
    )


class _Measure:
    def __init__(self, trial: Trial, quantized: Path, surveyed: Surveyed, check: Any) -> None:
        self._trial, self._decoder, self._tally = trial, surveyed.decoder, Tally(surveyed.kinds)
        self._check = UserCheck(CheckName(*check), trial.record.remarks) if check else None
        self._fitted = trial.summary(quantized).fitted
        self.seconds = 0.0
        with stage(Stage.LOAD):
            self.session = trial.runtime.open(quantized, SessionSettings())

    def run(self, runs: Iterable[FloatRun], labels: Sequence[Array]) -> None:
        """If the user's check fails, that is raised once all the figures are noted."""
        failure = None
        for number, right in enumerate(runs):
            outputs, scores = self._run_like(right)
            label = labels[number] if labels else None
            with stage(Stage.COMPARE):
                self._tally.add(outputs, right.outputs, right.batch, label)
                self._tally.add_steps(scores, right.scores)
            try:
                if self._check and not failure:
                    self._check.add(outputs, right.outputs, right.batch, label)
            except Mismatch as mismatch:
                failure = mismatch
        trial = self._trial
        trial.compared, trial.record.quality = True, self._tally.quality()
        trial.measured.update(trial.record.quality.figures)
        if failure:
            raise failure
        for name, value in self._check.finish().items() if self._check else ():
            trial.measured[FROM_THE_CHECK + name] = value

    def _run_like(self, right: FloatRun) -> tuple[Sequence[Any], list[Array]]:
        clock = self._trial.runtime.clock
        started, feeds = clock(), self._fitted(right.batch)
        with stage(Stage.RUN):
            first = Pass(feeds, self.session.run(None, feeds))
            decoder = self._decoder if right.tokens else None
            steps = decoder.steps(self.session, first, right.tokens) if decoder else ()
            scores = [step.outputs[0] for step in steps]
        self.seconds += clock() - started
        return first.outputs, scores
