"""Whether a user's model has wrong numbers, by the standard that the user chose.

Their own check and tolerance overrule the judge of numbers, which then only explains.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from quantrepro.guest.asked import Asked
from quantrepro.guest.comparisons import Comparison
from quantrepro.guest.files import OUTPUTS_FILE, read_batches
from quantrepro.guest.inspection.ranges import OUT_OF_RANGE
from quantrepro.guest.inspection.walking import LEAST_FAULT
from quantrepro.guest.observing import SEEN, Mismatch, stage
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.trial import Trial
from quantrepro.guest.user_check import UserCheck
from quantrepro.judge.closeness import RELATIVE_ERROR, Closeness, closeness
from quantrepro.judge.comparison import as_array
from quantrepro.judge.observation import Stage
from quantrepro.judge.symptoms import AGAINST_FLOAT, AGAINST_UNOPTIMIZED

DIFFERENCE = "difference from baseline"
_LEAST_ORDINARY = 1e-4
_NOT_ITS_DATA = (
    "the generated data lies outside the ranges that the model was calibrated for. "
    "Give real data with --data"
)


def decide(
    trial: Trial, comparison: Comparison, recipe: Recipe, asked: Asked, check: UserCheck | None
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
        SEEN.left_float = comparison.coverage.left_float()
        SEEN.remarks += comparison.coverage.remarks()
    if asked.baseline:
        with stage(Stage.COMPARE):
            own = [list(map(as_array, outputs)) for outputs in actual[: reference.given]]
            theirs = [list(batch.values()) for batch in read_batches(Path(OUTPUTS_FILE))]
            apart = closeness(own, theirs, comparison.kinds, batches)
        trial.measured[DIFFERENCE] = apart.error
        if asked.baseline_decides:
            actual, expected = own, theirs
            symptom = f"the outputs are far from those of {asked.baseline}"
    if recipe.tolerance is None:
        trial.measured.update(comparison.closeness.figures)
    else:
        trial.measured[RELATIVE_ERROR] = comparison.error(actual, expected)

    if recipe.tolerance is not None:
        _by_tolerance(comparison, trial.measured[RELATIVE_ERROR], recipe.tolerance, asked, symptom)
    elif check:
        _explain(comparison, asked)
    elif apart and asked.baseline_decides:
        _by_baseline(comparison, apart, asked, symptom)
        inconclusive = inconclusive or apart.doubt
    else:
        inconclusive = _by_the_judge(comparison, recipe, asked, symptom) or inconclusive
    if check:
        for name, value in check.run(actual, expected, batches).items():
            trial.measured[f"check: {name}" if name in trial.measured else name] = value
        SEEN.remarks += [f"The check passed, but {inconclusive}."] if inconclusive else []
    else:
        SEEN.inconclusive = inconclusive
    if comparison.compares_nothing:
        del trial.measured[RELATIVE_ERROR]


def _by_the_judge(comparison: Comparison, recipe: Recipe, asked: Asked, symptom: str) -> str | None:
    """Return any reason for which passing says nothing."""
    ruined = [lost.what for lost in comparison.closeness.lost if not lost.in_part]
    if asked.brief and ruined:
        _wrong(symptom, ruined[0])
    found = comparison.examined(allow_saturation=asked.allow_saturation)
    flaws = found.diagnosis.flaws
    if flaws and flaws[0].cause == OUT_OF_RANGE and asked.generated and not recipe.quantizes:
        flaws.clear()
        return _NOT_ITS_DATA
    if flaws:
        comparison.fail(found)
    return found.doubt


def _by_tolerance(
    comparison: Comparison, error: float, limit: float, asked: Asked, symptom: str
) -> None:
    if not error <= limit:
        comparison.refuse_if_random(limit)
        _explain(comparison, asked, limit)
        _wrong(symptom, f"{RELATIVE_ERROR} is {error:.4g}, over the limit of {limit:.4g}")


def _explain(comparison: Comparison, asked: Asked, tolerance: float | None = None) -> None:
    if not asked.brief:
        with suppress(Exception):  # the verdict stands whether or not we can say why
            comparison.examined(tolerance)


def _by_baseline(comparison: Comparison, apart: Closeness, asked: Asked, symptom: str) -> None:
    """Two releases may round otherwise, and so differ by about what rounding costs either."""
    limit = comparison.examined().ordinary
    if asked.baseline_error is not None:
        limit = min(limit, max(LEAST_FAULT * asked.baseline_error, _LEAST_ORDINARY))
    if apart.lost or not apart.error <= limit:
        comparison.refuse_if_random(limit)
        said = f"they differ by {apart.error:.2g}, and rounding explains at most {limit:.2g}"
        _wrong(symptom, apart.lost[0].what if apart.error <= limit else said)


def _wrong(symptom: str, why: str) -> NoReturn:
    with stage(Stage.COMPARE):
        raise Mismatch(f"{symptom}: {why}", symptom)
