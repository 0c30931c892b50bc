"""Faults that no step shows by itself, since they need more of the graph."""

from __future__ import annotations

import re

from quantrepro.guest.inspection.comparing import real_values
from quantrepro.guest.inspection.faults import optimizers_cause
from quantrepro.guest.inspection.network import Feeds
from quantrepro.guest.inspection.pairing import Pairing, Step
from quantrepro.guest.inspection.tensors import same_shapes, sampled
from quantrepro.guest.inspection.walking import LEAST_FAULT, Walk
from quantrepro.judge.comparison import relative_error

_DECIDES = re.compile("Ceil|Floor|Round|Less|Greater|TopK|ArgM|NonMaxSuppression")
_MOST_DECISIONS = 8


def follows_a_near_tie(pairing: Pairing, step: Step, batches: Feeds) -> bool:
    """Whether graph optimization tips a decision at or before a step, as the least change can."""
    import numpy as np

    network, twins = pairing.quantized, pairing.twins
    nodes = [n for n in pairing.original.piece([step.tensor]).nodes if _DECIDES.match(n.op_type)]
    for name in [node.output[-1] for node in nodes if node.output[-1] in twins][-_MOST_DECISIONS:]:
        piece = network.piece([twins[name].name])
        on, off = (network.run(piece, network.typed(batches), optimize=o) for o in (True, False))
        if not all(map(np.array_equal, on, off)):
            return True
    return False


def first_changed_by_optimizer(
    pairing: Pairing, walk: Walk, batches: Feeds, limit: float
) -> tuple[Step, str] | None:
    """Return the first step that graph optimization changes by over `limit`, and the cause.

    The graph is cut at one tensor at a time: with all of them as outputs, nothing would be fused.
    """
    network, steps = pairing.quantized, {step.tensor: step for step in pairing.steps}
    batches = network.typed(batches)
    causes: dict[str, str] = {}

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
            return found, causes[found.tensor]
        middle = steps[open_[len(open_) // 2]]
        if is_changed(middle):
            found = middle
        else:
            cleared = made_on_the_way_to(middle.tensor)
            open_ = [name for name in open_ if name not in cleared]
