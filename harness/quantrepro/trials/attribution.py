"""What a scenario's ending on another runtime says, where its case was written for the CPU.

Its comparisons name their symptom for any wrong numbers, and their limits suit the CPU's kernels.
So on another runtime they may fail of that runtime's own fault, or of its honest rounding. And a
runtime may refuse a broken file in words of its own. Running the scenario on the CPU as well tells
these apart.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from quantrepro.cases.catalog import known_symptoms
from quantrepro.guest.observing import Mismatch
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.observation import Observation, Stage
from quantrepro.judge.symptoms import BARE_NUMBER
from quantrepro.judge.verdict import first_showing
from quantrepro.trials.plan import Planned

_ALIKE = 0.25
_WITH_THE_RUNTIME = (Stage.LOAD, Stage.RUN, Stage.COMPARE, Stage.SCENARIO)


def as_the_runtimes(
    trial: Planned, seen: Observation, on_cpu: Callable[[], Observation]
) -> Observation:
    """Return the observation, with its failure named for what caused it."""
    if seen.no_answer or seen.unsupported:
        return seen
    if not seen.placement and not (seen.ending and seen.stage in (Stage.IMPORT, Stage.QUANTIZE)):
        return _says_nothing(seen, f"the scenario hands no quantized model to {seen.runtime}")
    failure, case = seen.failure, trial.module.case
    is_its_own = case.survey or (case.can_show_on(seen.runtime) and not case.can_show_on(CPU.name))
    if not failure or seen.stage not in _WITH_THE_RUNTIME:
        return seen
    if failure.type == BARE_NUMBER:  # it hides the error, which the CPU gives in words
        is_the_bug = first_showing(trial.module.symptoms_of(trial.scenario), seen)
        return seen if is_the_bug else _as_on_the_cpu(seen, on_cpu())
    if is_its_own:
        return seen
    if failure.type != Mismatch.__name__:
        return seen if _is_in_known_words(trial, seen) else _as_on_the_cpu(seen, on_cpu())
    twin, own = on_cpu(), _as_judged(seen)
    is_another_bug = own and _is_in_known_words(trial, own) and not _err_alike(seen, twin)
    if twin.failure and twin.failure.type == failure.type and not is_another_bug:
        return replace(seen, failure=twin.failure, circumstances=twin.circumstances)
    why = f"{seen.runtime} computes the model as specified, but the scenario's limit is the CPU's"
    return own or _says_nothing(seen, why)


def _as_judged(seen: Observation) -> Observation | None:
    """Return it with the runtime's own fault as its failure, if the judge found one."""
    if not (seen.failure and (flaws := seen.diagnosis.flaws)):
        return None
    said = f"{flaws[0].name}. {flaws[0].evidence}"
    named = replace(seen.failure, message=said, wrong_numbers=flaws[0].name, by_judge=True)
    return replace(seen, failure=named)


def _is_in_known_words(trial: Planned, seen: Observation) -> bool:
    return bool(first_showing(known_symptoms(trial.module), replace(seen, stderr="")))


def _as_on_the_cpu(seen: Observation, twin: Observation) -> Observation:
    """Where the CPU refuses the file too, the fault is the file's, and the CPU's words name it."""
    if not (seen.failure and twin.failure and twin.stage in (Stage.LOAD, Stage.RUN)):
        return seen
    said = f"{twin.failure.message}\nThat is on the CPU. On {seen.runtime}: {seen.failure}"
    return replace(seen, failure=replace(twin.failure, message=said))


def _says_nothing(seen: Observation, why: str) -> Observation:
    return replace(seen, failure=None, signal=None, exit_status=None, stderr="", unsupported=why)


def _err_alike(one: Observation, other: Observation) -> bool:
    """A figure that is not finite is not noted, and so is alike only if both lack it."""
    return one.measured.keys() == other.measured.keys() and all(
        math.isclose(value, other.measured[name], rel_tol=_ALIKE, abs_tol=0.01)
        for name, value in one.measured.items()
    )
