"""The jobs for a user's model: trying a recipe on it, and tracing its tensors."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from quantrepro.guest.asked import Asked
from quantrepro.guest.comparisons import Comparison, Provenance, calibration_by
from quantrepro.guest.deciding import decide
from quantrepro.guest.divergence import exposing, rounding_error
from quantrepro.guest.drift import DROPPED
from quantrepro.guest.files import (
    DATA_FILE,
    EVALUATION_FILE,
    EXPECTED_FILE,
    MODEL_FILE,
    OUTPUTS_FILE,
    QUANTIZED_FOLDER,
    outbox,
    read_batches,
    save_batches,
)
from quantrepro.guest.inspection.collapses import ADDS_UP
from quantrepro.guest.inspection.network import Feeds, Network
from quantrepro.guest.inspection.ranges import Calibration
from quantrepro.guest.inspection.sizes import SIZE_RATIO, external_files, file_size, why_no_smaller
from quantrepro.guest.observing import SEEN, Mismatch, running_reference, stage, time_limit
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import Options
from quantrepro.guest.trial import Trial, observed_trial
from quantrepro.guest.user_check import CheckName, UserCheck
from quantrepro.judge.comparison import Outputs, as_array, flattened
from quantrepro.judge.observation import Stage

_LEFT_OUT = (
    "There is no argument `{}`, so it was left out, which comes to the same. "
    "A call that passes it raises a TypeError."
)


def check_model(recipe: dict[str, Any], asked: dict[str, Any]) -> None:
    """Run the reference, apply the recipe unless that was done elsewhere, and compare."""
    chosen, ask = Recipe(**recipe), Asked(**asked)
    check = UserCheck(CheckName(*ask.check)) if ask.check else None
    calibration, evaluation = given_batches()
    model, ready = Path(MODEL_FILE).resolve(), ready_model()
    observing = observed_trial(model, [ready or model], excuses=not ask.must_load)
    with time_limit(chosen.seconds), observing as trial:
        if ask.must_load and ready:
            trial.run_all(ready, [])
        if evaluation is not calibration and chosen.transform.calibrates and not ready:
            # Or else data that the float model refuses would fail in the quantizer's name.
            with running_reference():
                trial.run_all(model, calibration)
        optimize = chosen.quantizes or bool(ready)
        reference = trial.run_reference(evaluation, optimize=optimize, other_shape=ask.other_shape)
        DROPPED.clear()
        quantized, source = apply_recipe(trial, chosen, calibration)
        SEEN.remarks += [_LEFT_OUT.format(name) for name in chosen.options if name in DROPPED]
        if chosen.option_to_verify and not ready:
            trial.assert_honours(quantized, chosen.option_to_verify)
        if chosen.option_that_must_change_output and not ready:
            trial.assert_matters(quantized, chosen.option_that_must_change_output)
        if quantized != model:
            _note_size(trial, quantized, ask.hand_back_model)
        if not (ask.judges or ask.hand_back_outputs):
            return
        if chosen.quantizes:
            calibrated = calibration_by(calibration * chosen.transform.calibrates, chosen.options)
        else:
            calibrated = Calibration(calibration, None)
        provenance = Provenance(source, calibrated, chosen.transform.function, chosen.options)
        comparison = Comparison(trial.run_all, model, reference, quantized, provenance)
        if ask.hand_back_outputs:
            _hand_back(comparison.actual[: reference.given], reference.outputs[: reference.given])
        if not ask.judges:
            trial.measured.update(comparison.closeness.figures)
            return
        try:
            decide(trial, comparison, chosen, ask, check)
        except Mismatch:
            found, outputs = SEEN.diagnosis, zip(*reference.outputs[: reference.given])
            with suppress(Exception):  # the numbers are wrong whether or not we can say more
                found.numbers = min(flattened(output).size for output in outputs)
                if ask.weigh and chosen.quantizes and all(f.cause == ADDS_UP for f in found.flaws):
                    found.rounding = rounding_error(comparison, evaluation)
            raise


def given_batches() -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return the batches to calibrate on and those to compare on, which may be the same."""
    calibration, apart = read_batches(Path(DATA_FILE)), Path(EVALUATION_FILE)
    return calibration, read_batches(apart) if apart.exists() else calibration


def ready_model() -> Path | None:
    path = Path(QUANTIZED_FOLDER, MODEL_FILE).resolve()
    return path if path.exists() else None


def apply_recipe(trial: Trial, recipe: Recipe, batches: Feeds) -> tuple[Path, Path]:
    """Return the quantized model, and the model that went into the quantizer."""
    if (ready := ready_model()) or not recipe.quantizes:
        return ready or trial.model, trial.model
    source = _converted(trial.model, recipe.opset) if recipe.opset else trial.model
    if recipe.pre_process is not None:
        source = trial.pre_process(source, **recipe.pre_process)
    return trial.transform(recipe.mode, batches, source, **recipe.options), source


def default_options(mode: str) -> Options:
    return Recipe(mode).transform.defaults()


def trace(names: list[str]) -> None:
    """Hand back these tensors of the model: a file for each batch, keyed by place in `names`."""
    import numpy as np

    model = exposing(Path(MODEL_FILE).resolve(), names)
    for number, batch in enumerate(read_batches(Path(DATA_FILE))):
        arrays = {
            str(place): _storable(value)
            for place, value in enumerate(Trial(model).run(model, batch, optimize=False))
            if isinstance(value, np.ndarray)
        }
        save_batches(outbox() / f"{number}.npz", [arrays])


def _converted(model: Path, opset: int) -> Path:
    import onnx.version_converter

    target = model.with_name("converted.onnx")
    onnx.save(onnx.version_converter.convert_version(onnx.load(str(model)), opset), str(target))
    return target


def _note_size(trial: Trial, quantized: Path, hand_back: bool) -> None:
    with stage(Stage.COMPARE):
        network = Network(quantized)
        ratio = trial.measured[SIZE_RATIO] = file_size(network) / file_size(Network(trial.model))
        SEEN.remarks += filter(None, [why_no_smaller(network, ratio)])
        if hand_back:
            copies = {file: file.relative_to(quantized.parent) for file in external_files(network)}
            for file, name in {quantized: Path(MODEL_FILE), **copies}.items():
                (outbox() / QUANTIZED_FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, outbox() / QUANTIZED_FOLDER / name)


def _hand_back(actual: Outputs, expected: Outputs) -> None:
    """A sequence or a map comes back as one vector."""
    with stage(Stage.COMPARE):
        for name, side in {OUTPUTS_FILE: actual, EXPECTED_FILE: expected}.items():
            batches = [{str(n): _storable(v) for n, v in enumerate(outputs)} for outputs in side]
            save_batches(outbox() / name, batches)


def _storable(value: Any) -> Any:
    array = as_array(value)
    return array.astype(str) if array.dtype == object else array
