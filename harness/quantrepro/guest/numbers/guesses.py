"""What a wrong step may have lost: a node, an attribute or a bias."""

from __future__ import annotations

from copy import deepcopy
from typing import Iterator, NamedTuple

from quantrepro.guest.numbers.network import Node, attributes_of
from quantrepro.guest.numbers.operators import float_operator, operands
from quantrepro.guest.numbers.pairing import WEIGHTED, Step

_MOST_NODES = 24


class Guess(NamedTuple):
    node: Node
    part: str
    """The attribute that it is without, or `bias`. It is empty for the whole node."""
    nodes: list[Node]
    """The step's float nodes, without that."""
    shows: bool
    """Whether the quantized graph lacks it too. Numbers alone can agree by another road."""


def guesses(step: Step) -> Iterator[Guess]:
    nodes = step.original.nodes
    for place, node in enumerate(nodes[:_MOST_NODES]):
        for part, other, shows in _without_one_thing(node, step):
            yield Guess(node, part, [*nodes[:place], other, *nodes[place + 1 :]], shows)


def _without_one_thing(node: Node, step: Step) -> Iterator[tuple[str, Node, bool]]:
    from onnx import helper

    ours, theirs = (
        [each for each in piece.nodes if float_operator(each) == node.op_type]
        for piece in (step.original, step.quantized)
    )
    for name in node.input[:2]:
        passing_on = helper.make_node("Identity", [name], node.output[:1])
        yield "", passing_on, len(theirs) < len(ours)
    for number, (name, value) in enumerate(attributes_of(node).items()):
        copy = deepcopy(node)
        del copy.attribute[number]
        before, after = (
            sum(attributes_of(n).get(name) == value for n in s) for s in (ours, theirs)
        )
        yield name, copy, after < before
    if WEIGHTED.search(node.op_type) and len(node.input) == 3:
        copy = deepcopy(node)
        del copy.input[2]
        adds = any(each.op_type == "Add" for each in step.quantized.nodes)
        has_one = any(operand.values for each in theirs for operand in operands(each)[2:3])
        yield "bias", copy, not (has_one or (adds and not theirs))
