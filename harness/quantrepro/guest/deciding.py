"""Whether a user's model has wrong numbers, by the standard that the user chose.

Their own check and tolerance overrule the judge of numbers, which then only explains.
"""

from __future__ import annotations

from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn, Sequence

from quantrepro.guest.check_options import (
    NO_ERROR_LIMIT,
    UNSATURATED,
    Baseline,
    CheckOptions,
    Scrutiny,
)
from quantrepro.guest.decoder_steps import DecoderSteps
from quantrepro.guest.files import OUTPUTS_FILE, read_batches
from quantrepro.guest.graphs import Array
from quantrepro.guest.numbers.closeness import Closeness, closeness
from quantrepro.guest.numbers.comparison import Comparison, Reference
from quantrepro.guest.numbers.measures import relative_error
from quantrepro.guest.numbers.quality import Tally
from quantrepro.guest.numbers.walking import LEAST_FAULT
from quantrepro.guest.observing import Mismatch, stage
from quantrepro.guest.options import flat_options
from quantrepro.guest.outputs import as_array
from quantrepro.guest.promises.checks import PROMISES
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.trial import Trial
from quantrepro.guest.user_check import UserCheck
from quantrepro.judge.figures import DIFFERENCE, FROM_THE_CHECK, RELATIVE_ERROR
from quantrepro.judge.flaws import AGAINST_FLOAT, AGAINST_UNOPTIMIZED, Cause
from quantrepro.judge.observation import Diagnosis, Stage

_LEAST_ORDINARY = 1e-4
_NOT_ITS_DATA = (
    "the generated data lies outside the ranges that the model was calibrated for. "
    "Give real data with --data"
)


def decide(
    trial: Trial,
    comparison: Comparison,
    recipe: Recipe,
    options: CheckOptions,
    check: UserCheck | None,
    labels: Sequence[Array],
) -> None:
    """Note the figures, and raise `Mismatch` if the numbers are wrong."""
    reference, apart = comparison.reference, None
    actual, expected = comparison.actual, reference.outputs
    batches = reference.batches[: reference.given]
    alone = comparison.quantized == comparison.model
    symptom = AGAINST_UNOPTIMIZED if alone else AGAINST_FLOAT
    trial.compared, inconclusive = trial.ran_quantized, comparison.why_inconclusive()
    with stage(Stage.COMPARE):
        trial.measured.update(comparison.coverage.figures)
        trial.record.left_float = comparison.coverage.left_float()
        trial.record.remarks += comparison.coverage.remarks()
    if baseline := options.baseline:
        with stage(Stage.COMPARE):
            own = [list(map(as_array, outputs)) for outputs in actual[: reference.given]]
            theirs = [list(batch.values()) for batch in read_batches(Path(OUTPUTS_FILE))]
            apart = closeness(own, theirs, comparison.kinds, batches)
        trial.measured[DIFFERENCE] = apart.error
        if baseline.decides:
            actual, expected = own, theirs
            symptom = f"the outputs are far from those of {baseline.release}"
    if recipe.tolerance is None:
        trial.measured.update(comparison.closeness.figures)
    else:
        trial.measured[RELATIVE_ERROR] = comparison.error(actual, expected)
    steps = DecoderSteps(trial, comparison)
    if not alone:
        _note_quality(trial, comparison, steps, labels)

    if recipe.tolerance is not None:
        _by_tolerance(
            comparison, trial.measured[RELATIVE_ERROR], recipe.tolerance, options, symptom
        )
    elif check:
        _explain(comparison, options)
    elif apart and baseline and baseline.decides:
        _by_baseline(comparison, apart, baseline, symptom)
        inconclusive = inconclusive or apart.doubt
    else:
        so_far = Diagnosis()
        for each in steps.comparisons():
            inconclusive = _by_the_judge(each, recipe, options, symptom) or inconclusive
            diagnosis = trial.record.diagnosis
            diagnosis.judged += so_far.judged
            diagnosis.not_judged[:0] = so_far.not_judged
            so_far = diagnosis
        if steps.lost:
            _wrong(symptom, f"a few steps on, with the model's own cache: {steps.lost[0]}")
    if check:
        for name, value in check.run(actual, expected, batches, labels).items():
            trial.measured[FROM_THE_CHECK + name if name in trial.measured else name] = value
        trial.record.remarks += [f"The check passed, but {inconclusive}."] if inconclusive else []
    else:
        trial.record.inconclusive = inconclusive
    if comparison.compares_nothing:
        del trial.measured[RELATIVE_ERROR]


def _note_quality(
    trial: Trial, comparison: Comparison, steps: DecoderSteps, labels: Sequence[Array]
) -> None:
    reference = comparison.reference
    with stage(Stage.COMPARE):
        if len(comparison.actual[0]) != len(reference.outputs[0]):
            return
        tally = Tally(comparison.kinds)
        for number in range(reference.given):
            outputs = comparison.actual[number], reference.outputs[number]
            tally.add(*outputs, reference.batches[number], labels[number] if labels else None)
        for scores in steps.scores:
            tally.add_steps(*scores)
        trial.record.quality = quality = tally.quality()
    trial.measured.update({**quality.figures, **trial.measured})


def screen(trial: Trial, recipe: Recipe, quantized: Path, reference: Reference) -> None:
    """Do as `decide`, but spare the judge where the error is small, and verify every option."""
    if not _is_plainly_right(trial, recipe, quantized, reference):
        trial.assert_sound(quantized, reference, allow_saturation=True)
    if promised := [option for option in flat_options(recipe.options) if option in PROMISES]:
        trial.assert_honours(quantized, *promised)


def _is_plainly_right(trial: Trial, recipe: Recipe, quantized: Path, reference: Reference) -> bool:
    """Whether a run or two show that the judge need not be asked, which costs several graphs."""
    tolerance = recipe.tolerance or 0

    def is_close(**how: Any) -> bool:
        with suppress(Exception):  # that is for the judge to look into
            outputs = trial.run_all(quantized, reference.batches, **how)
            errors = map(relative_error, chain(*outputs), chain(*reference.outputs))
            return all(error <= tolerance for error in errors)
        return False

    try:
        trial.assert_matches(quantized, reference, tolerance=tolerance)
    except Mismatch:
        if not is_close(config=UNSATURATED):
            return False
    # In the QDQ format, the optimizer's kernels can hide a graph that is wrong as it is written.
    fused = recipe.options.get("quant_format") == "QDQ"
    return tolerance == NO_ERROR_LIMIT or not fused or is_close(optimize=False)


def _by_the_judge(
    comparison: Comparison, recipe: Recipe, options: CheckOptions, symptom: str
) -> str | None:
    """Return any reason for which passing says nothing."""
    ruined = [lost.what for lost in comparison.closeness.lost if not lost.in_part]
    if options.scrutiny == Scrutiny.BRIEF and ruined:
        _wrong(symptom, ruined[0])
    found = comparison.examined(allow_saturation=options.allow_saturation)
    flaws = found.diagnosis.flaws
    if (
        flaws
        and flaws[0].cause == Cause.OUT_OF_RANGE
        and options.generated_data
        and not recipe.quantizes
    ):
        flaws.clear()
        return _NOT_ITS_DATA
    if flaws:
        comparison.fail(found)
    return found.doubt


def _by_tolerance(
    comparison: Comparison, error: float, limit: float, options: CheckOptions, symptom: str
) -> None:
    if not error <= limit:
        comparison.refuse_if_random(limit)
        _explain(comparison, options, limit)
        _wrong(symptom, f"{RELATIVE_ERROR} is {error:.4g}, over the limit of {limit:.4g}")


def _explain(comparison: Comparison, options: CheckOptions, tolerance: float | None = None) -> None:
    if options.scrutiny != Scrutiny.BRIEF:
        with suppress(Exception):  # the verdict stands whether or not we can say why
            comparison.examined(tolerance)


def _by_baseline(
    comparison: Comparison, apart: Closeness, baseline: Baseline, symptom: str
) -> None:
    """Two releases may round otherwise, and so differ by about what rounding costs either."""
    limit = comparison.examined().ordinary
    if baseline.error is not None:
        limit = min(limit, max(LEAST_FAULT * baseline.error, _LEAST_ORDINARY))
    if apart.lost or not apart.error <= limit:
        comparison.refuse_if_random(limit)
        said = f"they differ by {apart.error:.2g}, and rounding explains at most {limit:.2g}"
        _wrong(symptom, apart.lost[0].what if apart.error <= limit else said)


def _wrong(symptom: str, why: str) -> NoReturn:
    with stage(Stage.COMPARE):
        raise Mismatch(f"{symptom}: {why}", symptom)
