"""How a quantized model keeps its weights, found by the places in which nodes read them."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any, Iterator, NamedTuple

from quantrepro.guest.graphs import Array
from quantrepro.guest.models import CONVERSIONS
from quantrepro.guest.numbers.dequantizing import dequantized, packed_bits
from quantrepro.guest.numbers.network import FLOAT16, Network, Node, Piece, attributes_of
from quantrepro.guest.numbers.operators import (
    KEEPS_LEVELS,
    SIGNATURES,
    input_at,
    operands,
)
from quantrepro.guest.numbers.rounding import (
    FLOAT_TYPES,
    INTEGER_TYPES,
    NarrowFloat,
    OwnRange,
    type_of_levels,
)
from quantrepro.guest.numbers.tensors import sampled

_LARGEST_READ = 2**22
"""The spread of a larger weight's levels is taken from this many."""
_LIKENESS_SAMPLE = 2048
_NODES_TO_THE_SCALE = 3
"""An integer product is followed by a Cast and a Mul, and in old releases first by an Add."""


class Stored(NamedTuple):
    """How the quantized model keeps a weight."""

    name: str
    reader: Node
    number: int
    """Its place among the reader's operands."""
    size: int
    bits: int
    scales: Array | None = None
    spread: float | None = None
    """The standard deviation of its levels."""
    floats: NarrowFloat | None = None
    """Set if its levels are those of a float type, and so uneven."""
    shifted: bool = False
    """Whether each block has a zero point of its own, so that its levels span just its numbers."""


class Sketch(NamedTuple):
    """Enough of a weight to tell it from another of its size."""

    straight: Array
    transposed: Array

    def distance_to(self, other: Sketch) -> float:
        """Return 0 for the same numbers, under 1 for a multiple, and 1.7 for unrelated ones."""
        return min(_unlikeness(self.straight, way) for way in other)


def stored_weights(network: Network, piece: Piece) -> list[Stored]:
    """Return the weights of a quantized piece that are narrow, or that it rounds as it runs."""
    found: dict[str, Stored] = {}
    for node in piece.nodes:
        for number, operand in enumerate(operands(node)):
            if operand.quantized or node.op_type in ("Cast", "DynamicQuantizeLinear"):
                name = constant_behind(network, operand.values)
                if name and name not in found and (stored := _stored(network, node, number, name)):
                    found[name] = stored
    return list(found.values())


def constant_behind(network: Network, name: str) -> str | None:
    """Return the weight whose numbers are only moved or converted on their way to a tensor."""
    while node := network.producers.get(name):
        if not (KEEPS_LEVELS.match(node.op_type) or node.op_type in (*CONVERSIONS, "Cast")):
            break
        name = node.input[0]
    return name if name in network.weights else None


def size_of_weight(network: Network, node: Node, number: int, name: str) -> int:
    """Return how many numbers the weight behind a node's operand stands for."""
    size, attributes = math.prod(network.weights[name].dims), attributes_of(node)
    if not (operands(node)[number].quantized and (bits := packed_bits(network, node))):
        return size
    return int(attributes["K"] * attributes["N"]) if "K" in attributes else size * 8 // bits


def sketch_of(network: Network, node: Node, number: int) -> Sketch | None:
    """Return a sketch of the numbers that a node's constant operand stands for, if it is one."""
    with suppress(Exception):  # a faulty model's scales need not fit its levels
        return sketch(_real_constant(network, node, number))
    return None


def sketch(values: Array) -> Sketch:
    turned = values.swapaxes(-1, -2) if values.ndim > 1 else values
    return Sketch(sampled([values], _LIKENESS_SAMPLE), sampled([turned], _LIKENESS_SAMPLE))


def scales_in(network: Network, piece: Piece) -> Iterator[str]:
    """Yield the constant scales of a piece's quantized operands."""
    for node in piece.nodes:
        for number, operand in enumerate(operands(node)):
            if operand.quantized and (name := _scale_of(network, node, number)):
                yield name


def _real_constant(network: Network, node: Node, number: int) -> Any:
    operand = operands(node)[number]
    maker = network.producers.get(operand.values)
    if maker and (not operand.quantized or maker.op_type in CONVERSIONS):
        return _real_constant(network, maker, 0)
    levels = network.array(constant_behind(network, operand.values) or "")
    if not operand.quantized:
        return levels
    names = [operand.scale, operand.zero, input_at(node, 4)]
    known = {name: network.array(name) for name in names if name in network.weights}
    numbers = dequantized(network, node, number, {**known, operand.values: levels})
    later = None if operand.scale else _scale_of(network, node, number)
    return numbers * network.array(later).mean() if later else numbers


def _stored(network: Network, node: Node, number: int, name: str) -> Stored | None:
    operand, size = operands(node)[number], size_of_weight(network, node, number, name)
    if node.op_type == "DynamicQuantizeLinear":
        return Stored(name, node, number, size, OwnRange().bits)
    scale = _scale_of(network, node, number)
    scales = network.array(scale) if scale else None
    if operand.quantized and (bits := packed_bits(network, node)):
        return Stored(name, node, number, size, bits, scales, shifted=bool(operand.zero))
    kind = type_of_levels(network, operand.values)
    if kind in FLOAT_TYPES and kind != FLOAT16:
        floats = NarrowFloat(*FLOAT_TYPES[kind])
        return Stored(name, node, number, size, floats.bits, scales, floats=floats)
    if kind not in INTEGER_TYPES:
        return None
    bits, signed = INTEGER_TYPES[kind]
    levels = network.array(name).ravel()
    if network.weights[name].data_type == kind:
        top = max(int(levels.max(initial=0)), -int(levels.min(initial=0)))
        spread = float(levels[:_LARGEST_READ].std()) if levels.size else None
    elif scales is None:
        top, spread = 0, None
    else:  # it is rounded as the model runs
        width = levels.max(initial=0) - levels.min(initial=0)
        top = int((abs(levels).max(initial=0) if signed else width) // max(scales.max(), 1e-30))
        spread = None
    # `reduce_range` leaves one bit unused.
    reduced = bits > 2 and top <= 2 ** (bits - 1 - signed)
    return Stored(name, node, number, size, bits - reduced, scales, spread)


def _scale_of(network: Network, node: Node, number: int) -> str | None:
    """Return an operand's constant scale. A Mul may apply it to the node's result."""
    if scale := operands(node)[number].scale:
        return scale if scale in network.weights else None
    for _ in range(_NODES_TO_THE_SCALE):
        readers = network.consumers.get(node.output[0], [])
        if len(readers) != 1 or readers[0].op_type in SIGNATURES:
            return None
        if readers[0].op_type == "Mul":
            factors = [name for name in readers[0].input if name != node.output[0]]
            makers = [network.producers[name] for name in factors if name in network.producers]
            factors += [name for maker in makers if maker.op_type == "Mul" for name in maker.input]
            return next(filter(None, (constant_behind(network, n) for n in factors[::-1])), None)
        node = readers[0]
    return None


def _unlikeness(first: Array, second: Array) -> float:
    import numpy as np

    if first.shape != second.shape or not np.isfinite([first, second]).all():
        return math.inf
    one, other = float(np.linalg.norm(first)), float(np.linalg.norm(second))
    if not one * other:
        return float(one != other)
    angle = 1 - float(first @ second) / (one * other)
    return angle + float(np.linalg.norm(first - second)) / (one + other)
