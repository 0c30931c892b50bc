"""A case's model with one more node in it, taken from the hunt's pieces."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from random import Random
from typing import NamedTuple

import numpy as np
import onnx

from quantrepro.guest.graphs import nodes_of, subgraphs_of
from quantrepro.hunt.graphs import patterns  # noqa: F401 (it lists the pieces)
from quantrepro.hunt.graphs.builder import FREE, Builder, Tensor, Unfit
from quantrepro.hunt.graphs.pieces import PIECES

_KEEPING_VALUES = ("Identity",)
_USUAL = ("Identity", "Tanh", "MatMul", "Relu", "Add", "Sigmoid", "Conv", "Reshape")
_REPLACEABLE = ("Tanh", "Relu", "Sigmoid", "LeakyRelu", "Neg", "Abs", "Identity")
_MOST_PLACES, _MOST_DRAWS = 8, 30


class Neighbour(NamedTuple):
    piece: str
    tensor: str
    in_place: bool = False
    """Whether it replaces the node that gives the tensor, and does not follow it."""

    def __str__(self) -> str:
        return f"{self.piece} {'for' if self.in_place else 'after'} {self.tensor}"


def neighbours_in(model: onnx.ModelProto, *, keeping_values: bool) -> Iterator[Neighbour]:
    for node in list(nodes_of(model.graph))[:_MOST_PLACES]:
        for piece in _KEEPING_VALUES if keeping_values else _USUAL:
            yield Neighbour(piece, node.output[0])
            if node.op_type in _REPLACEABLE and node.op_type != piece and not keeping_values:
                yield Neighbour(piece, node.output[0], in_place=True)


def with_neighbour(model: onnx.ModelProto, neighbour: Neighbour) -> onnx.ModelProto | None:
    """Return nothing if the model lacks that tensor, or the piece cannot keep its shape."""
    variant = deepcopy(model)
    places = (
        (graph, place)
        for graph in _graphs_in(variant)
        for place, node in enumerate(graph.node)
        if node.output[0] == neighbour.tensor
    )
    graph, place = next(places, (None, 0))
    if graph is None:
        return None
    read = graph.node[place].input[0] if neighbour.in_place else "before_neighbour"
    if not (built := _piece(model, neighbour, read)):
        return None
    if neighbour.in_place:
        del graph.node[place]
    else:
        graph.node[place].output[0] = read
    for step, node in enumerate(built.nodes, place + (not neighbour.in_place)):
        graph.node.insert(step, node)
    variant.graph.initializer.extend(built.initializers)
    return variant


def _graphs_in(model: onnx.ModelProto) -> list[onnx.GraphProto]:
    return [model.graph, *(body for node in nodes_of(model.graph) for body in subgraphs_of(node))]


def _piece(model: onnx.ModelProto, neighbour: Neighbour, read: str) -> Builder | None:
    """Draw the piece until it gives the tensor's own shape, and asks for no further input."""
    inferred = _graphs_in(onnx.shape_inference.infer_shapes(model))
    values = (value for graph in inferred for value in [*graph.value_info, *graph.output])
    known = next((v.type.tensor_type for v in values if v.name == neighbour.tensor), None)
    is_float = known is not None and known.elem_type == onnx.TensorProto.FLOAT
    shape = tuple(axis.dim_value or FREE for axis in known.shape.dim) if known else ()
    piece = PIECES[neighbour.piece]
    if len(shape) not in piece.ranks or not (is_float or neighbour.piece in ("Identity", "Tanh")):
        return None
    opset = max((each.version for each in model.opset_import if not each.domain), default=11)
    for seed in range(_MOST_DRAWS):
        b = Builder(Random(seed), np.random.RandomState(seed), opset, (), "normal", "normal")
        b.name = lambda stem, own=b.name: f"neighbour_{own(stem)}"  # type: ignore[method-assign, misc]
        with suppress(Unfit):
            if piece.build(b, Tensor(read, shape)).shape == shape and not b.inputs:
                b.nodes[-1].output[0] = neighbour.tensor
                return b
    return None
