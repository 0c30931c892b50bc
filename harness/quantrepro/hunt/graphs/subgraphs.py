"""Putting a piece inside an If or a Loop."""

from copy import deepcopy

import onnx
from onnx import TensorProto, helper

from quantrepro.hunt.graphs.builder import UNKNOWN, Builder, Tensor
from quantrepro.hunt.graphs.pieces import Build


def in_subgraph(b: Builder, x: Tensor, build: Build) -> Tensor:
    """The piece reads `x` from outside, and its weights lie on either side."""
    nodes, initializers = len(b.nodes), len(b.initializers)
    results, weights = len(b.results), len(b.weights)
    try:
        y = b.node("Identity", [inner := build(b, x)], inner.shape)
        body = helper.make_graph(b.nodes[nodes:], b.name("body"), [], [b.declared(y)])
    finally:
        del b.nodes[nodes:], b.results[results:], b.weights[weights:]
    if b.chance():
        body.initializer.extend(b.initializers[initializers:])
        del b.initializers[initializers:]
    if b.chance(0.6) or y.rank > 4:
        condition = b.whole_numbers((), 0, 2, "bool")
        return b.node("If", [condition], y.shape, then_branch=body, else_branch=_renamed(body))
    return _loop(b, body, y)


def _loop(b: Builder, body: onnx.GraphProto, y: Tensor) -> Tensor:
    """Return the body's result `y` from each of two turns."""
    turn = Tensor(b.name("turn"), (), TensorProto.INT64)
    going, goes_on = (Tensor(b.name("go"), (), TensorProto.BOOL) for _ in range(2))
    body.input.extend(map(b.declared, (turn, going)))
    body.node.append(helper.make_node("Identity", [going.name], [goes_on.name]))
    body.output.insert(0, b.declared(goes_on))
    inputs, outputs = [b.ints(2), b.constant(True, "bool")], [Tensor("", (UNKNOWN, *y.shape))]
    if b.opset < 11:  # a Loop must then carry a value from turn to turn
        carried, handed_on = (Tensor(b.name("carried"), (), TensorProto.INT64) for _ in range(2))
        body.input.append(b.declared(carried))
        body.node.append(helper.make_node("Identity", [carried.name], [handed_on.name]))
        body.output.insert(1, b.declared(handed_on))
        inputs, outputs = [*inputs, b.ints(0)], [carried, *outputs]
    return b.node_of_many("Loop", inputs, outputs, body=body)[-1]


def _renamed(graph: onnx.GraphProto) -> onnx.GraphProto:
    """Return a copy that shares with the graph only the names from outside it."""
    copy = deepcopy(graph)
    own = {name for node in copy.node for name in node.output} | {t.name for t in copy.initializer}
    for node in copy.node:
        for names in (node.input, node.output):
            names[:] = [f"{name}e" if name in own else name for name in names]
    for named in [copy, *copy.node, *copy.initializer, *copy.output]:
        named.name = named.name and f"{named.name}e"  # type: ignore[attr-defined]
    return copy
