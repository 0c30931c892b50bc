"""Faults that no step shows by itself, since they need more of the graph."""

from __future__ import annotations

import math
import re
from contextlib import suppress

from quantrepro.guest.numbers.budget import Runs
from quantrepro.guest.numbers.faults import SATURATES, bias_as_cause, optimizers_cause
from quantrepro.guest.numbers.kernels import saturates, without_signs
from quantrepro.guest.numbers.measures import relative_error
from quantrepro.guest.numbers.network import Feeds
from quantrepro.guest.numbers.pairing import WEIGHTED, Pairing, Step
from quantrepro.guest.numbers.step_trial import real_values
from quantrepro.guest.numbers.tensors import same_shapes, sampled
from quantrepro.guest.numbers.walking import LEAST_FAULT, Walk
from quantrepro.judge.figures import RUINED
from quantrepro.judge.flaws import OUTPUTS, Cause, Flaw, FlawKind

_LEAST_CHANGE, _MOST_CHANGE = 0.02, 0.2
"""Bounds on what two correct runs of a model may differ by, where its float model is unknown."""
_BY_EIGHT_BITS = 0.01
"""The optimizer may round a wider activation to 8 bits, and that costs about this much."""
DECIDES = re.compile("Ceil|Floor|Round|Less|Greater|TopK|ArgM|NonMaxSuppression")
_MOST_DECISIONS = 8


def ordinary_change(pairing: Pairing, walk: Walk, runs: Runs) -> float:
    """Return the relative error by which another correct run of the model could differ."""
    if pairing.alone:
        noise = math.sqrt(sum(noise**2 for noise in walk.noises.values()))
        return min(max(4 * noise, _LEAST_CHANGE), _MOST_CHANGE)
    if walk.outputs is None:
        return RUINED
    noise = max(walk.noises.get(name, _LEAST_CHANGE) for name in pairing.original.outputs)
    change = LEAST_FAULT * max(runs.closeness(walk.outputs).error, noise)
    return min(max(change, _BY_EIGHT_BITS), RUINED)


def whole_run_fault(pairing: Pairing, walk: Walk, runs: Runs, limit: float) -> Flaw | None:
    """Every step is right. Return why the model as a whole errs by over `limit`, if it does."""
    change = runs.closeness(runs.actual).error
    # Where it is far off node by node too, rounding takes any two runs apart.
    if change <= limit or limit >= RUINED:
        return None
    if (
        not pairing.alone
        and (change := runs.closeness(runs.actual, walk.outputs).error) <= limit / 2
    ):
        return None
    if first := _first_changed_by_optimizer(pairing, walk, runs.batches, limit / 2):
        step, cause = first
        if _follows_a_near_tie(pairing, step, runs.batches):
            return None
        said = f"Graph optimization changes the outputs by {change:.2g}, from this node on."
        kind, name, operator = FlawKind.OPTIMIZER, step.node.name, step.node.op_type
        if WEIGHTED.search(operator) and not cause and _is_saturation(pairing, runs, limit):
            kind, cause, said = FlawKind.KERNEL, Cause.SATURATION, f"{said} {SATURATES}"
        return Flaw(kind, operator, cause, step.tensor, said, (name,), (operator,))
    network, output = pairing.quantized, runs.kinds[0].name
    feeds = network.typed(runs.batches)
    unoptimized = network.load(network.piece(network.outputs), feeds, shaped=True)(feeds)
    if pairing.alone or runs.closeness(unoptimized).error <= limit:
        missing = any(value is None for outputs in runs.actual for value in outputs)
        if not missing and _is_saturation(pairing, runs, limit):
            return Flaw(FlawKind.KERNEL, OUTPUTS, Cause.SATURATION, output, SATURATES)
        cause = Cause.OUTPUT_MISSING if missing else None
        return Flaw(
            FlawKind.OPTIMIZER, OUTPUTS, cause, output, "With graph optimization off, it is right."
        )
    said = f"Run as a whole, it is {change:.2g} away from its nodes run one by one."
    return Flaw(FlawKind.KERNEL, OUTPUTS, Cause.ONLY_AS_A_WHOLE, output, said)


def _is_saturation(pairing: Pairing, runs: Runs, limit: float) -> bool:
    """Whether the optimized model is right with uint8 for int8, on a CPU whose sums saturate.

    Some int8 products become a kernel that does so only when the whole graph is optimized.
    """
    network = pairing.quantized
    unsigned = without_signs(network, network.piece(network.outputs))
    with suppress(Exception):  # the release may have no kernel for these types
        if unsigned and saturates(network):
            (piece, weights), feeds = unsigned, network.typed(runs.batches)
            run = network.load(piece, feeds, weights=weights, optimize=True, shaped=True)
            return runs.closeness(run(feeds)).error <= limit
    return False


def _follows_a_near_tie(pairing: Pairing, step: Step, batches: Feeds) -> bool:
    """Whether graph optimization tips a decision at or before a step, as the least change can."""
    import numpy as np

    network, twins = pairing.quantized, pairing.twins
    nodes = [n for n in pairing.original.piece([step.tensor]).nodes if DECIDES.match(n.op_type)]
    for name in [node.output[-1] for node in nodes if node.output[-1] in twins][-_MOST_DECISIONS:]:
        piece = network.piece([twins[name].name])
        on, off = (network.run(piece, network.typed(batches), optimize=o) for o in (True, False))
        if not all(map(np.array_equal, on, off)):
            return True
    return False


def _first_changed_by_optimizer(
    pairing: Pairing, walk: Walk, batches: Feeds, limit: float
) -> tuple[Step, Cause | None] | None:
    """Return the first step that graph optimization changes by over `limit`, and the cause.

    The graph is cut at one tensor at a time: with all of them as outputs, nothing would be fused.
    """
    network, steps = pairing.quantized, {step.tensor: step for step in pairing.steps}
    batches = network.typed(batches)
    causes: dict[str, Cause | None] = {}

    def is_changed(step: Step) -> bool:
        piece = network.piece([step.twin.exit or step.twin.name])
        on, off = (network.run(piece, batches, optimize=optimize) for optimize in (True, False))
        if not all(hasattr(value, "dtype") and value.dtype.kind in "biuf" for value in off):
            return False
        on, off = (real_values(step.twin, values, values) for values in (on, off))
        causes[step.tensor] = optimizers_cause(on, off)
        allowed = max(limit, LEAST_FAULT * walk.drifts.get(step.tensor, 0))
        return not same_shapes(on, off) or relative_error(sampled(on), sampled(off)) > allowed

    def made_on_the_way_to(name: str) -> set[str]:
        return {made for node in pairing.original.piece([name]).nodes for made in node.output}

    outputs = (steps[name] for name in pairing.original.outputs if name in steps)
    if not (found := next(filter(is_changed, outputs), None)):
        return None
    open_ = list(steps)
    while True:
        before = made_on_the_way_to(found.tensor) - {found.tensor}
        if not (open_ := [name for name in open_ if name in before]):
            piece = network.piece([found.twin.exit or found.twin.name])
            return found, bias_as_cause(network, piece) or causes[found.tensor]
        middle = steps[open_[len(open_) // 2]]
        if is_changed(middle):
            found = middle
        else:
            cleared = made_on_the_way_to(middle.tensor)
            open_ = [name for name in open_ if name not in cleared]
