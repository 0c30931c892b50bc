"""The one way to try a recipe in a stack: run the reference, quantize, run that, and compare."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Callable

from quantrepro.guest.check_options import CheckOptions, Scrutiny
from quantrepro.guest.deciding import decide, screen
from quantrepro.guest.divergence import rounding_error
from quantrepro.guest.drift import DROPPED
from quantrepro.guest.files import EXPECTED_FILE, OUTPUTS_FILE, GivenData, hand_back_outputs
from quantrepro.guest.numbers.comparison import Comparison, Provenance, Reference, calibration_by
from quantrepro.guest.numbers.ranges import Calibration
from quantrepro.guest.observing import Mismatch, noting_memory, running_reference, stage
from quantrepro.guest.outputs import flattened
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.rewrites import store_weights_once
from quantrepro.guest.rewriting import converted, rewritten
from quantrepro.guest.runtimes import CPU
from quantrepro.guest.timing import note_time
from quantrepro.guest.trial import Trial
from quantrepro.guest.user_check import UserCheck
from quantrepro.judge.flaws import Cause
from quantrepro.judge.observation import Stage

_LEFT_OUT = (
    "There is no argument `{}`, so it was left out, which comes to the same. "
    "A call that passes it raises a TypeError."
)


def run_recipe(
    trial: Trial,
    recipe: Recipe,
    given: GivenData,
    options: CheckOptions,
    when_made: Callable[[Path], None],
) -> None:
    """Fill in the trial's record, and raise whatever fails.

    `when_made` gets the quantized model before it is run, and so even if it does not load.
    """
    check = UserCheck(options.check, trial.record.remarks) if options.check else None
    reference = _run_reference(trial, recipe, given, options)
    quantized = apply_recipe(trial, recipe, given)
    when_made(quantized)
    if options.scrutiny == Scrutiny.SCREEN:
        screen(trial, recipe, quantized, reference)
        return
    if options.scrutiny == Scrutiny.NONE and not options.hand_back_outputs:
        return
    made = _provenance(trial, recipe, given, quantized)
    comparison = Comparison(trial.run_all, trial.record, trial.model, reference, quantized, made)
    if options.hand_back_outputs:
        with stage(Stage.COMPARE):
            hand_back_outputs(OUTPUTS_FILE, comparison.actual[: reference.given])
            hand_back_outputs(EXPECTED_FILE, reference.outputs[: reference.given])
    if options.scrutiny == Scrutiny.NONE:
        trial.measured.update(comparison.closeness.figures)
        return
    try:
        decide(trial, comparison, recipe, options, check, given.labels)
    except Mismatch:
        with suppress(Exception):  # the numbers are wrong whether or not we can say more
            _weigh(comparison, recipe, given, options)
            if options.time_from == 0:
                note_time(trial, quantized, reference.batches[: reference.given], 0)
        raise
    if options.time_from is not None and trial.compared:
        note_time(trial, quantized, reference.batches[: reference.given], options.time_from)


def apply_recipe(trial: Trial, recipe: Recipe, given: GivenData) -> Path:
    """Return the quantized model, which is made here unless it was given."""
    if given.quantized or not recipe.quantizes:
        return given.quantized or trial.model
    DROPPED.clear()
    with noting_memory(trial.record):
        quantized = _quantize(trial, recipe, given)
    trial.record.remarks += [_LEFT_OUT.format(name) for name in recipe.options if name in DROPPED]
    if recipe.option_to_verify:
        trial.assert_honours(quantized, recipe.option_to_verify)
    if recipe.option_that_must_change_output:
        trial.assert_matters(quantized, recipe.option_that_must_change_output)
    return quantized


def _quantize(trial: Trial, recipe: Recipe, given: GivenData) -> Path:
    source = trial.model
    with stage(Stage.QUANTIZE):
        if recipe.rewrites:
            source = rewritten(source, recipe.rewrites, trial.new_path("rewritten"))
        if recipe.opset:
            source = converted(source, recipe.opset, trial.new_path("converted"))
    if recipe.pre_process is not None:
        source = trial.pre_process(source, **recipe.pre_process)
    for mode, options in recipe.passes:
        source = trial.transform(mode, given.calibration, source, **options)
    if recipe.drops_copies:
        with stage(Stage.QUANTIZE):
            rewritten(source, [store_weights_once.__name__], source)
    return source


def _run_reference(
    trial: Trial, recipe: Recipe, given: GivenData, options: CheckOptions
) -> Reference:
    if options.must_load and given.quantized:
        trial.run_all(given.quantized, [])
    elif not (recipe.quantizes or given.quantized) and trial.runtime is not CPU:
        trial.run_all(trial.model, [])  # the runtime's own refusal comes before the reference's
    apart = given.evaluation is not given.calibration
    if apart and recipe.transform.calibrates and not given.quantized:
        # Or else data that the float model refuses would fail in the quantizer's name.
        with running_reference():
            trial.run_all(trial.model, given.calibration, as_reference=True)
    is_float = recipe.quantizes or bool(given.quantized)
    return trial.run_reference(given.evaluation, optimize=is_float, other_shape=options.other_shape)


def _provenance(trial: Trial, recipe: Recipe, given: GivenData, quantized: Path) -> Provenance:
    """A model that was quantized elsewhere may or may not have been calibrated on this data."""
    source = trial.provenance(quantized).source
    if not recipe.quantizes:
        return Provenance(source, Calibration(given.calibration, None))
    batches = given.calibration if recipe.transform.calibrates else []
    function = recipe.transform.function
    return Provenance(source, calibration_by(batches, recipe.options), function, recipe.options)


def _weigh(comparison: Comparison, recipe: Recipe, given: GivenData, options: CheckOptions) -> None:
    """Note what `reduce` needs to tell these wrong numbers from a small model's bad luck."""
    found, reference = comparison.record.diagnosis, comparison.reference
    outputs = zip(*reference.outputs[: reference.given])
    found.numbers = min(flattened(output).size for output in outputs)
    no_fault = all(flaw.cause == Cause.ADDS_UP for flaw in found.flaws)
    if options.scrutiny == Scrutiny.WEIGHED and recipe.quantizes and no_fault:
        found.rounding = rounding_error(comparison, given.evaluation)
