"""Pairing a float model's tensors with a quantized model's, which divides both into steps."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterable, Sequence

from quantrepro.guest.graphs import initializers_within, nodes_within, subgraphs_of
from quantrepro.guest.models import CONVERSIONS, is_quantized
from quantrepro.guest.numbers.matching import Matching
from quantrepro.guest.numbers.network import FLOAT16, Network, Node, Piece, attributes_of
from quantrepro.guest.numbers.operators import (
    KEEPS_LEVELS,
    SIGNATURES,
    Operand,
    operands,
    rounded_result,
)
from quantrepro.guest.numbers.rounding import (
    HALF,
    INTEGER_TYPES,
    Grid,
    Rounding,
    even_bits,
    rounding_at,
    rounding_of,
    type_of_levels,
)

WEIGHTED = re.compile(r"Conv|MatMul|Gemm|LSTM|GRU|RNN|Attention|Einsum")
_NOT_A_TENSOR = re.compile(r"ToSequence|^Sequence(?!At|Length|Map)|^Optional$|ZipMap")
PACKS_WEIGHTS = re.compile("NBits|Bnb4|FpQ4|BlockQuantized")


@dataclass
class Twin:
    """What a tensor of the float model became."""

    name: str
    rounding: Rounding | None = None
    """How it is rounded, whether as it is made or by a node that reads it."""
    stored: Grid | None = None
    """Set if it holds levels in place of numbers."""
    rounded: bool = False
    """Whether it is rounded as it is made."""
    exit: str | None = None
    """Its name after rounding, if nothing reads it before."""


@dataclass
class Step:
    """The nodes between some paired tensors and the next, in both models."""

    tensor: str
    twin: Twin
    original: Piece
    quantized: Piece
    rounds: dict[str, Rounding]
    """The inputs that it rounds itself."""
    inner_bits: int | None
    """The width to which it also rounds tensors that are not paired, if it does."""
    quantizes: bool
    """Whether it differs from the float model's in any width."""

    @property
    def node(self) -> Node:
        """The node of the float model that it is named for."""
        nodes = [n for n in self.original.nodes if n.op_type not in CONVERSIONS]
        weighted = [node for node in nodes if WEIGHTED.search(node.op_type)]
        last = [node for node in nodes if node.op_type not in ("Relu", "Clip")]
        return (weighted or last or nodes or self.original.nodes)[-1]


class Pairing:
    def __init__(self, original: Network, quantized: Network, *, inner: bool = True) -> None:
        """Without `inner`, only the inputs and the outputs are paired."""
        self.original, self.quantized = original, quantized
        self.alone = original is quantized
        """Whether there is no float model, so that only the optimizer can be judged."""
        self.half = _halves(quantized) > _halves(original)
        inputs = _side_by_side(original.inputs, quantized.inputs)
        outputs = _side_by_side(original.outputs, quantized.outputs)
        self.twins = {name: self._twin(name, twin) for name, twin in inputs.items()}
        pairs = {name: name for name in original.producers if inner}
        if inner and not self.alone:
            known = {name: twin.name for name, twin in self.twins.items()}
            pairs = Matching(original, quantized, known).pairs(outputs)
        self.paired = {twin.name: name for name, twin in self.twins.items()}
        for node in original.piece(original.outputs).nodes:
            skipped = node.op_type in CONVERSIONS or _NOT_A_TENSOR.search(node.op_type)
            for name in node.output:
                twin = outputs.get(name) or (None if skipped else pairs.get(name))
                twin = twin if name in outputs else twin and self._as_numbers(twin)
                taken = twin in self.paired or (name not in outputs and twin in quantized.outputs)
                if twin and twin in quantized.producers and not taken:
                    self.twins[name], self.paired[twin] = self._twin(name, twin), name
        self.steps = [self._step(name) for name in self.twins if name in original.producers]
        roundings = [twin.rounding for twin in self.twins.values() if twin.rounding]
        self.finest_bits = max([8, *(rounding.bits for rounding in roundings)])

    def _twin(self, name: str, twin: str) -> Twin:
        network = self.quantized
        levels = None if _read_as_levels(self.original, name) else _read_as_levels(network, twin)
        if levels and isinstance(grid := rounding_of(network, levels), Grid):
            return Twin(twin, grid, grid, rounded=True, exit=twin)
        maker = network.producers.get(twin)
        if maker and maker.op_type == "DequantizeLinear" and self._is_rounded(maker.input[0]):
            return Twin(twin, rounding_at(network, maker), rounded=True, exit=twin)
        readers = network.consumers.get(twin, [])
        first = next((n for n in readers if _rounds(n) and n.input[0] == twin), None)
        if not (first and first.op_type in CONVERSIONS):
            made_half = self.half and name not in self.original.inputs
            return Twin(twin, HALF if self.half else None, rounded=made_half)
        after = network.consumers.get(first.output[0], [])
        back = next((node for node in after if node.op_type == "DequantizeLinear"), None)
        only = all(node.op_type == "QuantizeLinear" for node in readers)
        exit = back.output[0] if back and only and twin not in network.outputs else None
        return Twin(twin, rounding_at(network, first), exit=exit)

    def _as_numbers(self, name: str) -> str | None:
        """Return a tensor or, if it is levels that no one grid can read, its dequantized form."""
        network = self.quantized
        if self.alone or not (levels := _read_as_levels(network, name)):
            return name
        grid = rounding_of(network, levels)
        if isinstance(grid, Grid) and grid.bits >= 8 and self._is_rounded(name):
            return name
        readers = network.consumers[name]
        return next((n.output[0] for n in readers if n.op_type == "DequantizeLinear"), None)

    def _is_rounded(self, name: str) -> bool:
        """Whether levels are those of an activation, and not of a weight or of rows from one."""
        while node := self.quantized.producers.get(name):
            if _rounds(node):
                return (
                    node.op_type not in CONVERSIONS or node.input[0] not in self.quantized.weights
                )
            name = node.input[0] if node.input else ""
        return False

    def _step(self, name: str) -> Step:
        twin, network = self.twins[name], self.quantized
        piece = network.piece([twin.name], self.paired)
        rounds: dict[str, Rounding] = {}
        inner = []
        for node in piece.nodes:
            source = self.paired.get(node.input[0]) if node.input else None
            if node.op_type in CONVERSIONS and node.input[0] in network.weights:
                continue
            if source and node.input[0] in piece.inputs and node.op_type != "DequantizeLinear":
                halves = self.half and _halves_in([node])
                rounding = rounding_at(network, node) if node.op_type in CONVERSIONS else None
                if rounding or halves:
                    rounds[source] = rounding or HALF
                    continue
            inner += [node] if _rounds_inside(node, network) else []
        if twin.rounded and twin.rounding and inner and not any(subgraphs_of(inner[-1])):
            inner.pop()
        widths = [bits for node in inner for bits in _widths_of(node, network)]
        inner_bits = min(widths or [8]) if inner else None
        stored = any(network.weights[w].data_type in INTEGER_TYPES for w in _dense(network, piece))
        quantizes = bool(twin.rounding or rounds or inner or stored) or any(
            map(is_quantized, piece.nodes)
        )
        original = self.original.piece([name], self.twins)
        return Step(name, twin, original, piece, rounds, inner_bits, quantizes)


def _dense(network: Network, piece: Piece) -> list[str]:
    return [name for name in piece.weights if name in network.weights]


def _side_by_side(names: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    """Pair two models' inputs or outputs: by name if they have the same, or else in order."""
    return dict(zip(names, names if set(names) <= set(others) else others))


def _read_as_levels(network: Network, name: str) -> Operand | None:
    """If a tensor is levels, return it with the scale and zero point that its readers use."""
    waiting, found = [name], None
    while waiting and not (found and found.scale):
        for node in network.consumers.get(tensor := waiting.pop(), []):
            read = [each for each in operands(node) if each.quantized and each.values == tensor]
            found = found if found and found.scale else next(iter(read), found)
            moves = KEEPS_LEVELS.match(node.op_type) and node.input[0] == tensor
            waiting += node.output if moves else []
    return found or _made_as_levels(network, name)


def _made_as_levels(network: Network, name: str) -> Operand | None:
    """A reader such as ArgMax takes levels with no scale, so only their maker has one."""
    while (node := network.producers.get(name)) and KEEPS_LEVELS.match(node.op_type):
        name = node.input[0]
    result = rounded_result(node) if node else None
    return result if result and result.values == name else None


def _rounds(node: Node) -> bool:
    """Whether a node rounds what it reads or computes."""
    known = SIGNATURES.get(node.op_type)
    # At that level MatMulNBits rounds its input to 8 bits.
    narrow = node.op_type == "MatMulNBits" and attributes_of(node).get("accuracy_level") == 4
    return bool(rounded_result(node) or (known and known.rounds_input) or narrow)


def _rounds_inside(node: Node, network: Network) -> bool:
    return _rounds(node) or any(map(is_quantized, network.nodes_inside(node)))


def _widths_of(node: Node, network: Network) -> list[int]:
    """Return the bits to which a node rounds, or those of the weights that its subgraphs read."""
    if result := rounded_result(node):
        return [even_bits(type_of_levels(network, result.values)) or 8]
    nested = nodes_within([node])
    outer = [network.weights[n] for each in nested for n in each.input if n in network.weights]
    kinds = {tensor.data_type for tensor in [*outer, *initializers_within([node])]}
    packed = [attributes_of(n).get("bits", 4) for n in nested if PACKS_WEIGHTS.search(n.op_type)]
    return [8, *packed, *filter(None, map(even_bits, kinds))]


def _halves(network: Network) -> int:
    weights = sum(tensor.data_type == FLOAT16 for tensor in network.weights.values())
    return weights + _halves_in(network.proto.graph.node)


def _halves_in(nodes: Iterable[Node]) -> int:
    return sum(node.op_type == "Cast" and attributes_of(node)["to"] == FLOAT16 for node in nodes)
