"""What can be said of a quantized model without its float model."""

from __future__ import annotations

import math

from quantrepro.guest.numbers.closeness import Closeness
from quantrepro.guest.numbers.network import Network
from quantrepro.guest.numbers.operators import float_operator, operands
from quantrepro.guest.numbers.rounding import Grid, rounding_of
from quantrepro.guest.numbers.walking import Walk
from quantrepro.judge.flaws import Cause, Flaw, FlawKind

SATURATION_IN_DOUBT = (
    "we cannot tell without the float model (`--reference`) whether it is sound: on this CPU its "
    "sums of int8 products saturate"
)
_FLATTENS_A_SOFTMAX = 16
"""In steps of this size, scores either tie or differ by a factor of millions."""


def masked_scores(network: Network) -> list[Flaw]:
    """Return a collapse for each Softmax whose scores are rounded over the range of a mask."""
    flaws = []
    for node in network.piece(network.outputs).nodes:
        if float_operator(node) != "Softmax":
            continue
        maker = network.producers.get(node.input[0])
        reader = maker if maker and maker.op_type == "DequantizeLinear" else node
        grid = rounding_of(network, scores := operands(reader)[0])
        if not (isinstance(grid, Grid) and abs(grid.scale) >= _FLATTENS_A_SOFTMAX):
            continue
        low, high = grid.range
        # A mask takes all of the range below zero or, with symmetric levels, is far beyond scores.
        if not -low < 8 * high or -low > 1e8 or math.isinf(grid.scale):
            said = (
                f"`{scores.values}` is rounded in steps of {grid.scale:.2g}, down to {low:.3g}, "
                "which leaves nothing of the scores."
            )
            flaws.append(Flaw(FlawKind.COLLAPSE, "Softmax", Cause.MASK, node.output[0], said))
    return flaws


def is_only_saturation(flaws: list[Flaw], change: Closeness) -> bool:
    """Whether sums saturate, and it takes the float model to say if that matters."""
    return {flaw.cause for flaw in flaws} == {Cause.SATURATION} and not change.lost


def doubt_about_saturation(walk: Walk, change: Closeness) -> str | None:
    """With a float model, saturation is weighed against what rounding costs the outputs anyway."""
    if change.error <= max(walk.noises.values(), default=0):
        return None
    return f"{SATURATION_IN_DOUBT}, which moves the outputs by {change.error:.2g}"
