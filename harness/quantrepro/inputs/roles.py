"""What a model's inputs are for, read from the nodes that use them and never from their names."""

import math
from collections.abc import Iterator, Sequence

import onnx
from onnx.numpy_helper import to_array

from quantrepro.guest.graphs import nodes_of
from quantrepro.inputs.declared import Input

_KEEPS_VALUES = ("Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Transpose")
_CARRIES_A_MASK = (*_KEEPS_VALUES, "Expand", "Slice")
_ASKS_IF_SET = ("Equal", "Not", "And")


def table_sizes(graph: onnx.GraphProto) -> dict[str, int]:
    """For each tensor that indexes a weight, the number of rows in the smallest such weight."""
    rows = {tensor.name: tensor.dims[0] for tensor in graph.initializer if tensor.dims}
    nodes = list(nodes_of(graph))
    for node in nodes:
        if node.op_type == "Constant" and node.attribute[0].t.dims:
            rows[node.output[0]] = node.attribute[0].t.dims[0]
        elif node.op_type == "DequantizeLinear" and node.input[0] in rows:
            rows[node.output[0]] = rows[node.input[0]]
    sizes: dict[str, int] = {}
    for node in reversed(nodes):
        first_axis = not any(a.name in ("axis", "gather_axis") and a.i for a in node.attribute)
        looked_up: list[tuple[str, int | None]] = []
        if node.op_type in ("Gather", "GatherBlockQuantized") and first_axis:
            looked_up = [(node.input[1], rows.get(node.input[0]))]
        elif node.op_type.endswith("EmbedLayerNormalization"):  # its words, and its segments
            pairs = zip(node.input[:2], node.input[2:5:2], strict=False)
            looked_up = [(index, rows.get(table)) for index, table in pairs]
        elif node.op_type in _KEEPS_VALUES:
            looked_up = [(node.input[0], sizes.get(node.output[0]))]
        sizes |= {index: min(size, sizes.get(index, size)) for index, size in looked_up if size}
    return sizes


def position_table_size(graph: onnx.GraphProto) -> int | None:
    """Return how many positions a model has learnt, less two that some keep for padding."""
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    read = (shapes.get(node.input[0], ()) for node in nodes_of(graph) if node.op_type == "Gather")
    words, *others = sorted({shape for shape in read if len(shape) == 2}, reverse=True) or [(0, 0)]
    return next((rows - 2 for rows, width in others if width == words[1] and rows > 8), None)


def switches_of(graph: onnx.GraphProto) -> set[str]:
    """Return the inputs that choose the branch of an If."""
    names = (value.name for value in graph.input)
    return {n for n in names if any(use.op_type == "If" for use, _ in _uses(graph, n))}


def masks_among(inputs: Sequence[Input], graph: onnx.GraphProto) -> set[str]:
    """Return those with rows that index no table, and are booleans, counts, or used as flags."""
    tables, ones, found = table_sizes(graph), _ones_in(graph), set()
    for each in (each for each in inputs if each.name not in tables and (each.axes or ())[1:]):
        whole = each.dtype.kind == "b" or (each.dtype.kind in "iu" and each.dtype.itemsize > 1)
        uses = [_reads_flags(*use, ones) for use in _uses(graph, each.name)]
        if whole or (len(each.axes or ()) == 2 and any(uses)):
            found.add(each.name)
    return found


def _reads_flags(node: onnx.NodeProto, place: int, ones: set[str]) -> bool:
    """Whether a node asks which are set, or turns them around, as `1 - mask` does."""
    turns = node.op_type == "Sub" and node.input[1 - place] in ones
    return turns or node.op_type in _ASKS_IF_SET or (node.op_type, place) == ("Where", 0)


def _ones_in(graph: onnx.GraphProto) -> set[str]:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in nodes_of(graph) if n.op_type == "Constant"}
    scalars = {name: t for name, t in constants.items() if t.data_type and math.prod(t.dims) == 1}
    return {n for n, t in scalars.items() if not t.external_data and to_array(t).item() == 1}


def _uses(graph: onnx.GraphProto, name: str) -> Iterator[tuple[onnx.NodeProto, int]]:
    """Yield the nodes that work with an input's values, each with the place where it takes them."""
    carrying = {name}
    for node in nodes_of(graph):
        for place in (n for n, each in enumerate(node.input) if each in carrying):
            if node.op_type not in _CARRIES_A_MASK:
                yield node, place
            elif place == 0:
                carrying.update(node.output)
