"""Which quantized nodes the walk compared with the float model's, and why not the others."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Iterator, Sequence

from quantrepro.guest.inspection.network import Feeds, Network, Node
from quantrepro.guest.inspection.operators import CONVERSIONS
from quantrepro.guest.inspection.pairing import Pairing, Step
from quantrepro.guest.models import is_quantized
from quantrepro.judge.observation import NotJudged


class Unjudged(str, Enum):
    """Each value follows "since"."""

    ALONE = "there is no float model"
    RANDOM = "the results are random"
    NO_NUMBERS = "the results are not numbers"
    NAN = "the float nodes give NaN on the same inputs"
    UNREACHED = "the judge could not run that part by itself"
    IDLE = "this data never runs that branch or loop"
    NESTED = "it is unknown whether this data runs that inner branch"


HIDES_NO_ERROR = (Unjudged.IDLE, Unjudged.NESTED)
"""Such nodes either did not run, or were judged with the node that holds them."""


@dataclass
class Account:
    """Nodes of the quantized model go by their outputs."""

    _reasons: dict[tuple[str, ...], Unjudged | None] = field(default_factory=dict)
    _idle: dict[tuple[str, ...], set[str]] = field(default_factory=dict)
    """For an If or a Loop, the attributes that hold the subgraphs which never ran."""

    def skip(self, step: Step, reason: Unjudged) -> None:
        for node in step.quantized.nodes:
            self._reasons.setdefault(tuple(node.output), reason)

    def judge(self, network: Network, step: Step, feeds: Feeds) -> None:
        for node in step.quantized.nodes:
            key = tuple(node.output)
            self._reasons[key] = None
            if node.op_type in ("If", "Loop") and key not in self._idle:
                self._idle[key] = _idle_subgraphs(network, node, step.quantized.inputs, feeds)

    def closed(self, pairing: Pairing) -> tuple[int, list[NotJudged]]:
        """Return how many quantized nodes were judged, and the others."""
        network = pairing.quantized
        found: list[tuple[Node, Unjudged | None]] = []
        made = _made_by_dequantizing(network.proto.graph.node)
        for node in network.piece(network.outputs).nodes:
            reason = self._reasons.get(key := tuple(node.output), Unjudged.UNREACHED)
            found += _quantized_in(node, made, pairing.half, reason, self._idle.get(key, set()))
        others = [NotJudged(n.name or n.output[0], n.op_type, why.value) for n, why in found if why]
        return len(found) - len(others), others


def _quantized_in(
    node: Node, dequantized: set[str], half: bool, reason: Unjudged | None, idle: set[str] | None
) -> Iterator[tuple[Node, Unjudged | None]]:
    """Yield a node if it works on narrow numbers, and those within it. `idle` may be unknown."""
    bodies = {each.name: each.g for each in node.attribute if each.HasField("g")}
    narrow = half or is_quantized(node) or not dequantized.isdisjoint(node.input)
    if narrow and not bodies and node.op_type not in (*CONVERSIONS, "Cast", "Constant"):
        yield node, reason
    for name, body in bodies.items():
        unsure = Unjudged.NESTED if idle is None and node.op_type == "If" else None
        own = reason or (Unjudged.IDLE if name in (idle or ()) else unsure)
        made = dequantized | _made_by_dequantizing(body.node)
        for inner in body.node:
            yield from _quantized_in(inner, made, half, own, None)


def _made_by_dequantizing(nodes: Sequence[Node]) -> set[str]:
    return {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}


def _idle_subgraphs(network: Network, node: Node, known: Sequence[str], feeds: Feeds) -> set[str]:
    def values_of(name: str) -> list[Any]:
        if name in network.weights:
            return [network.array(name)]
        if name in known:
            return [batch[name] for batch in feeds]
        return network.run(network.piece([name], known), feeds)

    if node.op_type == "If":
        taken = {"then_branch" if x.all() else "else_branch" for x in values_of(node.input[0])}
        return {"then_branch", "else_branch"} - taken
    # Its count of trips, and its condition at the start
    runs = all(any((x > 0).all() for x in values_of(name)) for name in node.input[:2] if name)
    return set() if runs else {"body"}
