"""From a layout and a seed to a whole model, with its data."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from random import Random
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

from quantrepro.guest.graphs import OLDEST_IR, nodes_of
from quantrepro.guest.models import names_read_by
from quantrepro.hunt.graphs import patterns  # noqa: F401 (it lists its pieces, and all others)
from quantrepro.hunt.graphs.builder import FREE, LEAST_FREE, Builder, Shape, Tensor, Unfit
from quantrepro.hunt.graphs.moving import with_rank
from quantrepro.hunt.graphs.numbers import Array
from quantrepro.hunt.graphs.pieces import PIECES, Piece
from quantrepro.hunt.graphs.subgraphs import in_subgraph

OLDEST_OPSET_TRIED = 10
"""The first with quantized operators."""

CONDITIONS = {
    "dynamic axis": 0.2,
    "ragged batches": 0.06,
    "float16": 0.06,
    "subgraph": 0.06,
    "shared weights": 0.15,
    "twin layers": 0.06,
    "computed weights": 0.1,
    "Constant nodes": 0.06,
    "outputs used again": 0.15,
    "branches": 0.12,
    "unnamed nodes": 0.05,
    "inferred shapes": 0.15,
    "declared weights": 0.06,
    "weights as inputs": 0.03,
    "long rows": 0.1,
    "blocks of channels": 0.15,
}
"""What may be so of a graph as a whole, and how often."""

_RANK_SHARES = (0.3, 1, 6, 4, 8, 0.7)
_MOST_NUMBERS = 20_000


class Layout(NamedTuple):
    pieces: tuple[str, ...]
    opset: int
    conditions: tuple[str, ...] = ()
    data: str = "normal"
    weights: str = "normal"
    """This and `data` name styles of numbers."""


class Graph(NamedTuple):
    model: onnx.ModelProto
    batches: list[dict[str, Array]]


def assemble(layout: Layout, seed: int, draw: int = 0) -> Graph:
    """Another `draw` gives the same graph with other numbers in its weights and data."""
    numbers = np.random.RandomState([seed % 2**32, draw])
    b = Builder(Random(seed), numbers, layout.opset, layout.conditions, layout.data, layout.weights)
    pieces = [PIECES[name] for name in layout.pieces]
    common = [rank for rank in pieces[0].ranks if all(rank in each.ranks for each in pieces)]
    dynamic = bool({"dynamic axis", "ragged batches"} & {*layout.conditions})
    x = b.input(_input_shape(b, common or pieces[0].ranks, dynamic))
    nested = b.between(0, len(pieces) - 1) if "subgraph" in layout.conditions else None
    stages = [x]
    for place, each in enumerate(pieces):
        x = b.one_of(*stages) if "branches" in layout.conditions else stages[-1]
        stages.append(_add(b, each, x, nested=place == nested))
    if "twin layers" in layout.conditions:
        _add_twin(b)
    model = _model(b)
    return Graph(model, _batches(b, {value.name for value in model.graph.input}))


def _add(b: Builder, piece: Piece, x: Tensor, *, nested: bool) -> Tensor:
    """If the piece cannot take `x`, new inputs are drawn until it takes one."""
    if np.prod(np.abs(x.shape)) <= _MOST_NUMBERS:
        with suppress(Unfit):
            x = with_rank(b, x, min(piece.ranks, key=lambda rank: abs(rank - x.rank)))
            return in_subgraph(b, x, piece.build) if nested else piece.build(b, x)
    return _add(b, piece, b.input(_input_shape(b, piece.ranks, dynamic=False)), nested=False)


def _add_twin(b: Builder) -> None:
    """Repeat a node that has weights, so that two nodes share all of theirs."""
    weights = {tensor.name for tensor in b.weights}
    if layers := [node for node in b.nodes if weights & {*node.input}]:
        node, made = b.one_of(*layers), {tensor.name: tensor for tensor in b.results}
        outputs = [made[name]._replace(name=b.name("t")) for name in node.output]
        twin = deepcopy(node)
        twin.name, twin.output[:] = node.name and f"{node.name}_twin", [t.name for t in outputs]
        b.nodes.append(twin)
        b.results += outputs


def _input_shape(b: Builder, ranks: Sequence[int], dynamic: bool) -> Shape:
    (rank,) = b.random.choices(ranks, [_RANK_SHARES[rank] for rank in ranks])
    spans = {
        1: [(8, 24)],
        2: [(3, 8), (4, 16)],
        3: [(1, 3), (3, 8), (4, 12)],
        4: [(1, 2), (2, 6), (4, 7), (4, 8)],
        5: [(1, 2), (2, 4), (3, 4), (3, 4), (3, 4)],
    }
    shape = [b.between(*span) for span in spans.get(rank, ())]
    if rank == 4 and "blocks of channels" in b.conditions and b.chance():
        shape[1] = 16  # as in real networks, for which the optimizer picks other kernels
    if rank and "long rows" in b.conditions:
        shape[-1] = b.one_of(32, 33, 48, 64, 100, *([130, 256, 520] if rank < 3 else []))
    if rank and dynamic:
        shape[0 if b.chance(0.7) else b.between(0, rank - 1)] = FREE
    return tuple(shape)


def _model(b: Builder) -> onnx.ModelProto:
    """Whatever nothing reads is an output."""
    read = {name for node in b.nodes for name in names_read_by(node)}
    again = "outputs used again" in b.conditions
    outputs = [t for t in b.results if t.name not in read or (again and b.chance(0.6))]
    graph = helper.make_graph(
        b.nodes,
        "main",
        [b.declared(tensor) for tensor in b.inputs if tensor.name in read],
        [b.declared(tensor) for tensor in outputs],
        [tensor for tensor in b.initializers if tensor.name in read],
    )
    weights = [
        helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer
    ]
    if "weights as inputs" in b.conditions:  # only floats: a shape must stay constant
        graph.input.extend(each for each in weights if each.name.startswith("w"))
    elif "declared weights" in b.conditions:
        graph.value_info.extend(weights)
    # Shape inference in onnx cannot see through ORT's own operators, so exporters write theirs.
    domains = {node.domain for node in nodes_of(graph)} - {""}
    if domains or "inferred shapes" in b.conditions:
        graph.value_info.extend(b.declared(t) for t in b.results if t not in outputs)
    opsets = [helper.make_opsetid("", b.opset), *(helper.make_opsetid(d, 1) for d in domains)]
    version = max(OLDEST_IR, helper.find_min_ir_version_for(opsets[:1]))
    return helper.make_model(graph, opset_imports=opsets, ir_version=version)


def _batches(b: Builder, fed: set[str]) -> list[dict[str, Array]]:
    """The batches differ in size, so that it shows if calibration forgets one."""
    ragged, free, batches = "ragged batches" in b.conditions, b.between(LEAST_FREE, 5), []
    for number in range(b.one_of(2, 4, 4, 6) if ragged else b.one_of(1, 2, 2, 3, 4, 4, 6)):
        size, gain, batch = free + (number % 3 if ragged else 0), b.one_of(0.5, 1, 1, 2), {}
        for tensor, draw in b.inputs.items():
            if tensor.name in fed:
                values = draw(tuple(size if each == FREE else each for each in tensor.shape))
                batch[tensor.name] = values if tensor.type else np.asarray(values * gain, b.dtype)
        batches.append(batch)
    return batches
