"""Which quantized nodes the walk compared with the float model's, and why not the others."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Iterable, Iterator, Sequence

from quantrepro.guest.models import CONVERSIONS, is_quantized
from quantrepro.guest.numbers.network import Node
from quantrepro.guest.numbers.pairing import Pairing, Step
from quantrepro.judge.observation import NotJudged, Unjudged

HIDES_NO_ERROR = (Unjudged.IDLE, Unjudged.NESTED)
"""Such nodes either did not run, or were judged with the node that holds them."""


@dataclass
class Account:
    """Nodes of the quantized model go by their outputs."""

    _reasons: dict[tuple[str, ...], Unjudged | None] = field(default_factory=dict)
    _bodies: dict[tuple[str, ...], set[str]] = field(default_factory=dict)
    """For a node whose bodies have accounts of their own, the attributes that hold them."""

    def skip(self, step: Step, reason: Unjudged) -> None:
        for node in step.quantized.nodes:
            self._reasons.setdefault(tuple(node.output), reason)

    def judge(self, step: Step) -> None:
        self._reasons.update(dict.fromkeys(tuple(node.output) for node in step.quantized.nodes))

    def hand_over(self, node: Node, attributes: Iterable[str]) -> None:
        """Leave out the bodies that ran. Any other of the node's did not."""
        self._bodies[tuple(node.output)] = set(attributes)

    def has_handed_over(self, node: Node) -> bool:
        return tuple(node.output) in self._bodies

    def closed(self, pairing: Pairing) -> tuple[int, list[NotJudged]]:
        """Return how many quantized nodes were judged, and the others."""
        network = pairing.quantized
        found: list[tuple[Node, Unjudged | None]] = []
        made = _made_by_dequantizing(network.proto.graph.node)
        for node in network.piece(network.outputs).nodes:
            reason = self._reasons.get(key := tuple(node.output), Unjudged.UNREACHED)
            found += _quantized_in(node, made, pairing.half, reason, self._bodies.get(key))
        others = [NotJudged(n.name or n.output[0], n.op_type, why.value) for n, why in found if why]
        return len(found) - len(others), others


def _quantized_in(
    node: Node, dequantized: set[str], half: bool, reason: Unjudged | None, apart: set[str] | None
) -> Iterator[tuple[Node, Unjudged | None]]:
    """Yield a node with narrow numbers, and those in its bodies, but for those `apart`."""
    bodies = {each.name: each.g for each in node.attribute if each.HasField("g")}
    narrow = half or is_quantized(node) or not dequantized.isdisjoint(node.input)
    if narrow and not bodies and node.op_type not in (*CONVERSIONS, "Cast", "Constant"):
        yield node, reason
    for name, body in bodies.items():
        unsure = Unjudged.NESTED if node.op_type == "If" else None
        own = reason or (unsure if apart is None else Unjudged.IDLE)
        made = dequantized | _made_by_dequantizing(body.node)
        for inner in () if name in (apart or ()) else body.node:
            yield from _quantized_in(inner, made, half, own, None)


def _made_by_dequantizing(nodes: Sequence[Node]) -> set[str]:
    return {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
