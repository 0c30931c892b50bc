"""Faults to plant in a quantized model.

Each edits the graph and returns what it did. The result may not load or run: the caller checks.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import TypeVar

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from benchmark.planted.graphs import Array, pick

T = TypeVar("T")

_RANGES: dict[int, tuple[int, int]] = {
    TensorProto.UINT4: (0, 15),
    TensorProto.INT4: (-8, 7),
    TensorProto.UINT8: (0, 255),
    TensorProto.INT8: (-128, 127),
    TensorProto.UINT16: (0, 65535),
    TensorProto.INT16: (-32768, 32767),
}


class NoPlace(Exception):
    """The graph has no place for this fault."""


def scale(rng: np.random.Generator, graph: GraphProto) -> str:
    node, slot = _use(rng, graph, "_scale")
    factor = pick(rng, [1.1, 1.25, 1.5, 2, 2, 4, 10, 100]) ** pick(rng, [1, -1])
    name = node.input[slot]
    if tensor := _initializer(graph, name):
        where = _change(rng, graph, node, slot, numpy_helper.to_array(tensor) * factor)
        return f"{where} times {factor:.3g}"
    graph.initializer.append(numpy_helper.from_array(np.array(factor, np.float32), "factor"))
    node.input[slot] = f"{name}_1"
    product = helper.make_node("Mul", [name, "factor"], [node.input[slot]])
    graph.node.insert(list(graph.node).index(node), product)
    return f"the computed {name} times {factor:.3g} in {_label(node)}"


def zero_point(rng: np.random.Generator, graph: GraphProto) -> str:
    node, slot = _use(rng, graph, "_zero_point")
    name = node.input[slot]
    if not (tensor := _initializer(graph, name)):
        node.input[slot] = ""
        return f"the computed {name} left out of {_label(node)}"
    if tensor.data_type not in _RANGES:
        raise NoPlace  # an int32 bias has no zero point but 0
    low, high = _RANGES[tensor.data_type]
    old = numpy_helper.to_array(tensor).astype(np.int64)
    bits = next((each.i for each in node.attribute if each.name == "bits"), 8)
    levels = 2**bits if bits < 8 else high - low + 1
    steps = max(1, pick(rng, [2, 5, levels // 16, levels // 8, levels // 4, levels // 2]))
    steps *= pick(rng, [1, -1])
    if bits < 8:  # MatMulNBits keeps several in a byte
        fields = [
            np.clip((old >> n) % levels + steps, 0, levels - 1) << n for n in range(0, 8, bits)
        ]
        new = np.sum(fields, 0)
    else:
        new = np.clip(old + steps, low, high)
    return f"{_change(rng, graph, node, slot, new)} moved by {steps:+}"


def axis(rng: np.random.Generator, graph: GraphProto) -> str:
    """Change an axis or a permutation, preferably that of per-channel scales."""
    places = [(n, a) for n in graph.node for a in n.attribute if a.name in ("axis", "perm")]
    if not places:
        return _weight_axes(rng, graph)
    per_channel = [place for place in places if place[0].op_type == "DequantizeLinear"]
    node, attribute = pick(rng, per_channel or places)
    old = helper.get_attribute_value(attribute)
    if attribute.name == "perm":
        attribute.ints[:] = rng.permutation(old).tolist()
    else:
        attribute.i = pick(rng, [other for other in (0, 1, 2, -1) if other != old])
    new = helper.get_attribute_value(attribute)
    return f"{attribute.name} of {_label(node)} from {old} to {new}"


def lost_attribute(rng: np.random.Generator, graph: GraphProto) -> str:
    node, attribute = _place(rng, [(n, a) for n in graph.node for a in n.attribute])
    lost = f"{attribute.name}={helper.get_attribute_value(attribute)} of {_label(node)}"
    node.attribute.remove(attribute)
    return lost


def dropped_node(rng: np.random.Generator, graph: GraphProto) -> str:
    """Drop an operator, or the Q and DQ that a Relu or a Clip was folded into."""
    makers = {name: node for node in graph.node for name in node.output}
    places = []
    for node in graph.node:
        if node.op_type == "DequantizeLinear":
            first = makers.get(node.input[0])
            if first and first.op_type == "QuantizeLinear":
                source = first.input[0]
                folded = source in makers and makers[source].op_type not in ("Relu", "Clip")
                if folded and source.startswith(("relu", "clip")):
                    places.append((node, source, f"{_label(first)} with its DequantizeLinear"))
        elif "QuantizeLinear" not in node.op_type and node.input:
            places.append((node, node.input[0], _label(node)))
    node, source, dropped = _place(rng, places)
    result = node.output[0]
    graph.node.remove(node)
    outputs = [output.name for output in graph.output]
    if result in outputs and (source in outputs or source not in makers):
        raise NoPlace
    old, new = (source, result) if result in outputs else (result, source)
    for each in graph.node:
        for names in (each.input, each.output):
            names[:] = [new if name == old else name for name in names]
    return dropped


FAULTS: dict[str, Callable[[np.random.Generator, GraphProto], str]] = {
    fault.__name__: fault for fault in (scale, zero_point, axis, lost_attribute, dropped_node)
}


def remove_unused(graph: GraphProto) -> None:
    """Remove what a fault left without a reader, which would give the fault away."""
    used = {output.name for output in graph.output}
    for node in reversed(list(graph.node)):
        if used.isdisjoint(node.output):
            graph.node.remove(node)
        else:
            used.update(node.input)
    for tensor in [each for each in graph.initializer if each.name not in used]:
        graph.initializer.remove(tensor)
    for value in [each for each in graph.value_info if each.name not in used]:
        graph.value_info.remove(value)


def _weight_axes(rng: np.random.Generator, graph: GraphProto) -> str:
    """Store a quantized weight with two axes swapped. Not every format has an attribute for it."""
    places = [
        (tensor, first, second)
        for tensor in graph.initializer
        for first, second in combinations(range(len(tensor.dims)), 2)
        if tensor.data_type in _RANGES and tensor.dims[first] == tensor.dims[second] > 1
    ]
    tensor, first, second = _place(rng, places)
    swapped = numpy_helper.to_array(tensor).swapaxes(first, second).copy()
    tensor.CopyFrom(numpy_helper.from_array(swapped, tensor.name))
    return f"axes {first} and {second} of {tensor.name} swapped"


def _use(rng: np.random.Generator, graph: GraphProto, word: str) -> tuple[NodeProto, int]:
    """Return a node and one of its inputs, known by the name that the quantizer gave it."""
    uses = [(n, slot) for n in graph.node for slot, name in enumerate(n.input) if word in name]
    return _place(rng, uses)


def _change(
    rng: np.random.Generator, graph: GraphProto, node: NodeProto, slot: int, new: Array
) -> str:
    """Give an initializer new values, in all channels or one, for all its readers or this one."""
    tensor = _initializer(graph, name := node.input[slot])
    assert tensor
    old, where = numpy_helper.to_array(tensor), name
    new = np.asarray(new).astype(old.dtype)
    if old.size > 1 and rng.random() < 0.3:
        channel = rng.integers(old.size)
        new = np.where(np.arange(old.size).reshape(old.shape) == channel, new, old)
        where = f"{name}[{channel}]"
    readers = sum(list(each.input).count(name) for each in graph.node)
    if readers > 1 and rng.random() < 0.6:
        node.input[slot] = f"{name}_1"
        graph.initializer.append(numpy_helper.from_array(new, node.input[slot]))
        return f"{where}, in {_label(node)} only,"
    tensor.CopyFrom(numpy_helper.from_array(new, name))
    return f"{where}, in all {readers} uses," if readers > 1 else where


def _initializer(graph: GraphProto, name: str) -> TensorProto | None:
    return next((tensor for tensor in graph.initializer if tensor.name == name), None)


def _place(rng: np.random.Generator, places: Sequence[T]) -> T:
    if not places:
        raise NoPlace
    return pick(rng, places)


def _label(node: NodeProto) -> str:
    return f"{node.op_type} {node.name or node.output[0]}"
