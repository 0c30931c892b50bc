"""Faults that no step shows by itself, since the optimizer or the runtime needs more of the graph."""

from __future__ import annotations

from quantrepro.guest.inspection.comparing import real_values
from quantrepro.guest.inspection.network import Feeds
from quantrepro.guest.inspection.pairing import Pairing, Step
from quantrepro.guest.inspection.tensors import same_shapes, sampled
from quantrepro.guest.inspection.walking import LEAST_FAULT, Walk
from quantrepro.judge.comparison import relative_error


def first_changed_by_optimizer(
    pairing: Pairing, walk: Walk, batches: Feeds, limit: float
) -> Step | None:
    """Return a step that graph optimization changes by over `limit`, with none before it that is.

    The graph is cut at one tensor at a time: with all of them as outputs, nothing would be fused.
    """
    network, steps = pairing.quantized, {step.tensor: step for step in pairing.steps}
    batches = network.typed(batches)

    def is_changed(step: Step) -> bool:
        piece = network.piece([step.twin.exit or step.twin.name])
        on, off = (network.run(piece, batches, optimize=optimize) for optimize in (True, False))
        if not all(hasattr(value, "dtype") and value.dtype.kind in "biuf" for value in off):
            return False
        on, off = (real_values(step.twin, values, values) for values in (on, off))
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
            return found
        middle = steps[open_[len(open_) // 2]]
        if is_changed(middle):
            found = middle
        else:
            cleared = made_on_the_way_to(middle.tensor)
            open_ = [name for name in open_ if name not in cleared]
