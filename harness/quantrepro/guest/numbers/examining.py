"""From two models and their outputs to one of three answers: a fault, a collapse, or neither."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Sequence

from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.models import is_quantized
from quantrepro.guest.numbers.accounting import HIDES_NO_ERROR
from quantrepro.guest.numbers.alone import (
    SATURATION_IN_DOUBT,
    doubt_about_saturation,
    is_only_saturation,
    masked_scores,
)
from quantrepro.guest.numbers.bodies import Body
from quantrepro.guest.numbers.budget import Runs
from quantrepro.guest.numbers.closeness import Closeness
from quantrepro.guest.numbers.collapses import accumulated_collapse, confirmed_collapse
from quantrepro.guest.numbers.output_kinds import output_kinds
from quantrepro.guest.numbers.pairing import Pairing
from quantrepro.guest.numbers.ranges import Calibration, range_flaws
from quantrepro.guest.numbers.reruns import healed
from quantrepro.guest.numbers.rounding import HALF
from quantrepro.guest.numbers.walking import LEAST_FAULT, Walk, walk_through
from quantrepro.guest.numbers.whole_runs import ordinary_change, whole_run_fault
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.figures import RUINED
from quantrepro.judge.flaws import OUTPUTS, Cause, Flaw, FlawKind
from quantrepro.judge.observation import Diagnosis, NotJudged

_WORSE = 1.2
_SMALL_ERROR = 0.02
"""About what rounding one node to 8 bits costs."""
_BETWEEN_KERNELS = 0.1
"""What correct kernels may differ by, in a model whose own rounding was not weighed."""
_SENTINEL = 1e8
"""A larger value is a mask's, which does the same when the converter cuts it short."""


@dataclass
class Examination:
    ordinary: float
    """The relative error by which another correct run of the quantized model could differ."""
    diagnosis: Diagnosis = field(default_factory=Diagnosis)
    remarks: list[str] = field(default_factory=list)
    doubt: str | None = None
    """Why finding no flaw does not show that there is none."""
    saturation_in_doubt: bool = False
    """Whether that reason is saturation, which only a float model could weigh."""


def examine(
    pairing: Pairing, runs: Runs, real: Closeness, calibration: Calibration, tolerance: float | None
) -> Examination:
    """`real` is how close the outputs came on all the data, of which `runs` may be a part."""
    walk, remarks = walk_through(pairing, runs, thorough=bool(real.lost)), []
    if walk.stopped and not walk.faults:
        remarks.append(
            f"It was judged as a whole, since a node would not run alone: {walk.stopped}"
        )
        pairing = Pairing(pairing.original, pairing.quantized, inner=False)
        walk = walk_through(pairing, runs, thorough=bool(real.lost))
    found = Examination(ordinary_change(pairing, walk, runs), remarks=remarks)
    if walk.stopped:
        found.remarks, found.doubt = [], f"the judge of numbers could not run {walk.stopped}"

    within = [_examine_body(body, real) for body in walk.bodies]
    flaws = [flaw for each in within for flaw in each.flaws]
    flaws += _flaws_in_the_steps(pairing, walk, runs, real, calibration)
    if not (flaws or walk.faults) and pairing.quantized.runtime is CPU:
        # Without a float model, a tolerance limits just what the optimizer may change.
        asked = tolerance if pairing.alone and tolerance is not None else math.inf
        flaws += filter(None, [whole_run_fault(pairing, walk, runs, min(found.ordinary, asked))])
    # A column can be small by nature, and drown in ordinary noise. It is a collapse if a range did
    # that, and the walk has seen every range unless a step hides some.
    hidden = pairing.alone or walk.stopped or any(step.inner_bits for step in pairing.steps)
    if not flaws and any(hidden or not lost.in_part for lost in real.lost):
        flaws = walk.faults or [_unexplained_loss(pairing, walk, real)]
    elif real.lost and not flaws:
        found.remarks.append(
            f"{real.lost[0].what}, which is small by nature: no range is to blame."
        )
    if pairing.alone:
        flaws = [*masked_scores(pairing.quantized), *flaws]
        if tolerance is None and is_only_saturation(flaws, real):
            flaws, found.doubt = [], doubt_about_saturation(walk, real)
            found.saturation_in_doubt = bool(found.doubt)
            walk.faults = [] if found.doubt else walk.faults
    found.diagnosis.flaws = _merged(flaws)
    found.diagnosis.expected_error = _expected_error(pairing, walk, runs) if flaws else None
    judged, not_judged = walk.account.closed(pairing)
    found.diagnosis.judged = judged + sum(each.judged for each in within)
    found.diagnosis.not_judged = not_judged + [n for each in within for n in each.not_judged]
    if not (pairing.alone or found.doubt):
        found.doubt = _unexplained_error(found.diagnosis.not_judged, real)
    found.remarks += [] if flaws else _harmless(pairing, walk)

    limit = RUINED if tolerance is None else tolerance
    diverging = [name for name, drift in walk.drifts.items() if drift > limit]
    tensor = next(iter([*diverging, *(flaw.tensor for flaw in flaws)]), None)
    if step := next((step for step in pairing.steps if step.tensor == tensor), None):
        found.diagnosis.tensor, found.diagnosis.operator = tensor, step.node.op_type
    return found


def of_the_runtime(pairing: Pairing, fault: Flaw | None) -> Examination:
    """Return all that is found after a runtime's fault, or without a float model."""
    found = Examination(_BETWEEN_KERNELS)
    found.diagnosis.flaws = [fault] if fault else masked_scores(pairing.quantized)
    found.diagnosis.judged = sum(map(is_quantized, nodes_of(pairing.quantized.proto.graph)))
    for flaw in found.diagnosis.flaws[:1]:
        found.diagnosis.tensor, found.diagnosis.operator = flaw.tensor, flaw.operator
    return found


def with_kernel_fault(found: Examination, fault: Flaw) -> Examination:
    """Add a fault of the CPU's kernels, in a model that came without its float model."""
    if fault.cause == Cause.SATURATION:
        found.doubt, found.saturation_in_doubt = SATURATION_IN_DOUBT, True
    else:
        found.diagnosis.flaws = [fault]
        found.diagnosis.tensor, found.diagnosis.operator = fault.tensor, fault.operator
    return found


def _examine_body(body: Body, outside: Closeness) -> Diagnosis:
    """Return what is wrong in a body. Of what rounding does there, only what shows `outside`."""
    original, quantized, batches = body.pairing.original, body.pairing.quantized, body.batches
    expected = original.load(original.piece(original.outputs), batches)(batches)
    feeds = quantized.typed(batches)
    actual = quantized.load(quantized.piece(quantized.outputs), feeds, optimize=True)(feeds)
    runs = Runs(batches, actual, expected, len(batches), output_kinds(original))
    inside = runs.closeness(actual)
    found = examine(body.pairing, runs, inside, Calibration(batches, None), None).diagnosis
    if not outside.lost and outside.severity < inside.severity / 2:
        found.flaws = [
            f for f in found.flaws if f.kind != FlawKind.COLLAPSE and f.cause != Cause.SATURATION
        ]
    return found


def _flaws_in_the_steps(
    pairing: Pairing, walk: Walk, runs: Runs, real: Closeness, calibration: Calibration
) -> list[Flaw]:
    """Return them in the order in which they should be mended."""
    order = {name: number for number, name in enumerate(pairing.twins)}
    faults = [*range_flaws(pairing, walk, runs, calibration), *_harmful(pairing, walk, runs, real)]
    faults.sort(key=lambda flaw: (flaw.kind == FlawKind.COLLAPSE, order[flaw.tensor]))
    # A wrong graph can look like a collapse. A kernel cannot, as suspects are tried in float.
    written = [flaw for flaw in faults if not flaw.kind.is_native]
    collapse = None if written else confirmed_collapse(pairing, walk, runs, real)
    return [*filter(None, [collapse]), *written, *(flaw for flaw in faults if flaw not in written)]


def _harmful(pairing: Pairing, walk: Walk, runs: Runs, overall: Closeness) -> list[Flaw]:
    """Return the steps' faults, unless mending them would leave the outputs as they are."""
    real = runs.closeness(runs.actual).severity
    if pairing.alone or walk.outputs is None or not walk.faults:
        return walk.faults if real else []
    try:
        mended = healed(pairing, runs.batches, walk.allowed)
    except Exception:  # a step of the wrong shape or type cannot be stood in for
        return walk.faults
    without = runs.closeness(mended)
    walk.mended_error = without.error
    ordinary = min(without.severity, RUINED)
    changes_little = runs.closeness(walk.outputs, mended).severity <= ordinary / 2
    # A column that the mended model loses says nothing of how large its ordinary error is.
    if changes_little and real <= _WORSE * ordinary and not without.lost:
        return []
    # On such a CPU nearly every model has some sums cut, and most are none the worse for it.
    # That is weighed on all the data, since `runs` may be just the batch that went worst.
    matters = min(real, overall.severity) > LEAST_FAULT * ordinary
    return [flaw for flaw in walk.faults if matters or flaw.cause != Cause.SATURATION]


def _expected_error(pairing: Pairing, walk: Walk, runs: Runs) -> float:
    """Mending a step leaves out its own rounding, so that counts apart."""
    error = walk.mended_error
    if error is None and not (pairing.alone or walk.faults or walk.outputs is None):
        error = runs.closeness(walk.outputs).error
    noise = math.hypot(*walk.noises.values())
    return max(noise, error) if error is not None and error < RUINED else noise


def _unexplained_loss(pairing: Pairing, walk: Walk, real: Closeness) -> Flaw:
    if pairing.alone or walk.stopped or math.isinf(real.error) or not walk.losses:
        return Flaw(
            FlawKind.OPTIMIZER if pairing.alone else FlawKind.UNKNOWN,
            OUTPUTS,
            None,
            real.lost[0].output,
            "",
        )
    return accumulated_collapse(pairing, walk)


def _unexplained_error(not_judged: Sequence[NotJudged], real: Closeness) -> str | None:
    """An error counts as ordinary only where every node that adds to it was judged."""
    unseen = [each for each in not_judged if each.reason not in HIDES_NO_ERROR]
    if not unseen or real.error <= _SMALL_ERROR:
        return None
    return (
        f"the relative error is {real.error:.2g}, and `{unseen[0].node}` ({unseen[0].operator}) "
        f"was not judged, since {unseen[0].reason}. Give a metric of your own with --check"
    )


def _harmless(pairing: Pairing, walk: Walk) -> list[str]:
    """Return remarks on what is wrong on the way, and leaves the outputs sound."""
    faults = [
        f"At `{flaw.tensor}` {flaw.name}, but the outputs are little the worse for it."
        for flaw in walk.faults[:1]
    ]
    overflows = [
        f"`{name}` reaches {extent.largest:.2g}, which float16 cannot hold. On a CPU, ORT computes "
        "most float16 nodes in float32. On a GPU it would overflow."
        for name, extent in walk.extents.items()
        if pairing.half and HALF.largest < extent.largest < _SENTINEL
    ]
    return [*faults, *overflows[:1]]


def _merged(flaws: Sequence[Flaw]) -> list[Flaw]:
    """Return one of each sort, with the nodes of all of that sort."""
    sorts: dict[tuple[FlawKind, str, str], list[Flaw]] = {}
    for flaw in flaws:
        whose = flaw.operator if flaw.kind == FlawKind.QUANTIZER or not flaw.cause else ""
        sorts.setdefault((flaw.kind, flaw.cause_name, whose), []).append(flaw)
    merged = []
    for first, *others in sorts.values():
        more = f" The same goes for {len(others)} more node{'s' * (len(others) > 1)}."
        nodes = tuple(name for flaw in (first, *others) for name in flaw.nodes)
        operators = tuple(name for flaw in (first, *others) for name in flaw.operators)
        evidence = first.evidence + (more if others else "")
        merged.append(replace(first, evidence=evidence, nodes=nodes, operators=operators))
    return merged
