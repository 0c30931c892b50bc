"""The body of an If, a Loop or a Scan as a pair of models, with the inputs that it really gets."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from quantrepro.guest.models import names_read_by
from quantrepro.guest.numbers.network import Feeds, Network, Node, attributes_of
from quantrepro.guest.numbers.pairing import Pairing, Step

_CONTROL_FLOW = ("If", "Loop", "Scan")
_MOST_TRIPS, _MOST_CALLS = 8, 32


class Body(NamedTuple):
    attribute: str
    pairing: Pairing
    batches: Feeds
    """One for each time that the float model runs it, up to a limit."""


def control_nodes(step: Step) -> tuple[Node, Node] | None:
    """Return the float and the quantized node, if one with a body gives a step's result."""
    ours, theirs = (
        [node for node in piece.nodes if node.op_type in _CONTROL_FLOW]
        for piece in (step.original, step.quantized)
    )
    if len(ours) == len(theirs) == 1 and ours[0].op_type == theirs[0].op_type:
        # What comes before it in the step is not in its body, and so must not be in doubt.
        before = [node for node in step.original.nodes if node is not ours[0]]
        if not any(set(step.original.inputs).intersection(node.input) for node in before):
            return (ours[0], theirs[0]) if step.tensor in ours[0].output else None
    return None


def bodies_of(pairing: Pairing, step: Step, feeds: Feeds, real_feeds: Feeds) -> list[Body]:
    """Return those of a step's bodies that this data runs. It raises if they cannot be cut out.

    `feeds` are the quantized step's inputs, and `real_feeds` the numbers that they mean.
    """
    nodes = control_nodes(step)
    assert nodes
    original, outside = pairing.original, step.original.inputs
    twins = {name: pairing.twins[name].name for name in outside}
    if any(pairing.twins[name].stored for name in outside):
        raise ValueError("the body reads levels")
    given = _inputs_of(original, nodes[0], outside, real_feeds)
    found = []
    for attribute, graph in attributes_of(nodes[0]).items():
        if hasattr(graph, "node"):
            other = attributes_of(nodes[1])[attribute]
            inputs = [value.name for value in graph.input]
            ours = _as_model(original, graph, nodes[0], {n: n for n in [*inputs, *outside]}, {})
            names = {**dict(zip(inputs, (value.name for value in other.input))), **twins}
            theirs = _as_model(pairing.quantized, other, nodes[1], names, feeds[0])
            batches = [
                batch
                for values, outer in zip(given, real_feeds)
                for batch in _calls(nodes[0], attribute, ours, values, outer)
            ]
            for network, own in [(ours, graph), (theirs, other)]:  # less what is only passed on
                pairs = zip(own.output, graph.output, other.output)
                network.outputs = [
                    value.name
                    for value, first, second in pairs
                    if first.name in ours.producers and second.name in theirs.producers
                ]
            if batches and ours.outputs:
                stride = -(-len(batches) // _MOST_CALLS)
                found.append(Body(attribute, Pairing(ours, theirs), batches[::stride]))
    return found


def _as_model(
    network: Network, graph: Any, node: Node, inputs: Mapping[str, str], like: Mapping[str, Any]
) -> Network:
    """`inputs` has the graph's own name for each input, and `like` some values of their types."""
    from onnx import TensorProto, ValueInfoProto, helper

    read = [n for n in names_read_by(node) if n not in inputs.values()]
    model = network.without_inputs(network.piece(read, set(inputs.values())))
    declared = {value.name: value.type for value in graph.input}
    for name, own in inputs.items():
        model.graph.input.append(ValueInfoProto(name=name, type=declared.get(own)))
        if getattr(like.get(own), "dtype", None) == "float16":
            model.graph.input[-1].type.tensor_type.elem_type = TensorProto.FLOAT16
        if own != name:
            model.graph.node.insert(0, helper.make_node("Identity", [name], [own]))
    for field in ("node", "initializer", "sparse_initializer", "output"):
        getattr(model.graph, field).extend(getattr(graph, field))
    return Network(network.path, model, network.runtime)


def _inputs_of(network: Network, node: Node, known: Sequence[str], feeds: Feeds) -> list[list[Any]]:
    """Return for each batch the values of a node's inputs, with `None` for one left out."""

    def values_of(name: str) -> list[Any]:
        if not name or name in network.weights:
            return [network.array(name) if name else None] * len(feeds)
        if name in known:
            return [batch[name] for batch in feeds]
        return network.run(network.piece([name], known), feeds)

    return [list(values) for values in zip(*map(values_of, node.input))]


def _calls(
    node: Node, attribute: str, body: Network, values: list[Any], outer: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """Yield the body's inputs for each time that a node with these input `values` runs it."""
    import numpy as np

    if node.op_type == "If":
        yield from [dict(outer)] if (attribute == "then_branch") == values[0].all() else []
        return
    if node.op_type == "Loop":
        trips = _MOST_TRIPS if values[0] is None else int(values[0].ravel()[0])
        state, scanned = [np.array(True) if values[1] is None else values[1], *values[2:]], []
    else:
        count = attributes_of(node)["num_scan_inputs"]
        axes = attributes_of(node).get("scan_input_axes", [0] * count)
        scanned = [np.moveaxis(value, axis, 0) for value, axis in zip(values[-count:], axes)]
        trips, state = len(scanned[0]), values[:-count]
    run = None
    for trip in range(min(trips, _MOST_TRIPS)):
        if not (scanned or state[0].all()):
            return
        slices = [np.asarray(value[trip]) for value in scanned]
        own = [*state, *slices] if scanned else [np.array(trip, np.int64), *state]
        yield (batch := {**outer, **dict(zip(body.inputs, own))})
        if state:
            run = run or body.load(body.piece(body.outputs[: len(state)]), [batch])
            state = run([batch])[0]
