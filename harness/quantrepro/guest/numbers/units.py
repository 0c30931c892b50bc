"""Where a quantized graph can be cut without undoing its fusions, and how far kernels may differ.

A unit is what lies between cuts: mostly one node, with the DequantizeLinear nodes before it and the
QuantizeLinear after it.
"""

from __future__ import annotations

import re
from typing import Any

from quantrepro.guest.models import CONVERSIONS, is_quantized, names_read_by
from quantrepro.guest.numbers.network import Network, Node, Piece
from quantrepro.guest.numbers.packing import NOT_IN_NUMPY
from quantrepro.guest.numbers.rounding import type_of_levels

_PRODUCT = re.compile("MatMul|Gemm")
_FOLDED_INTO_A_RANGE = ("Relu", "Clip")
_MOVED_LEVELS = 0.15
"""The share of levels that are moved by one. That is a little more than rounding costs."""
_HALF_PRECISION = 2**-9
_FEWEST_NUMBERS = 9
"""A shorter vector may be a shape, a scale or an index."""


class Units:
    def __init__(self, network: Network) -> None:
        self.network, self.whole = network, network.piece(network.outputs)
        varying, self.cuts = set(network.inputs), []
        """The tensors that end a unit, in the order in which they are computed."""
        for node in self.whole.nodes:
            if not varying.isdisjoint(names_read_by(node)):
                varying.update(node.output)
                self.cuts += [name for name in node.output if name and self._ends_a_unit(name)]
        self._known = {*self.cuts, *network.inputs}
        self._rounded_to_8_bits = {n.input[0] for n in self.whole.nodes if self._may_round(n)}

    def piece(self, cut: str) -> Piece:
        return self.network.piece([cut], self._known)

    def main_node(self, cut: str) -> Node:
        """Return the node that a unit is there for."""
        nodes = self.piece(cut).nodes[::-1]
        lesser = (*CONVERSIONS, *_FOLDED_INTO_A_RANGE)
        return next((node for node in nodes if node.op_type not in lesser), nodes[0])

    def disturbed(self, name: str, value: Any, random: Any) -> Any:
        """Return a tensor as another correct kernel could have given it, or could read it.

        Levels may be off by one, floats may be held in half precision, and a product with quantized
        weights may round its input to 8 bits.
        """
        import numpy as np

        if name not in self._known or not isinstance(value, np.ndarray) or not value.size:
            return value
        if value.ndim <= 1 and value.size < _FEWEST_NUMBERS:
            return value
        noise = random.uniform(-1, 1, value.shape)
        if are_levels(value):
            moved, ends = (
                value + np.sign(noise) * (abs(noise) < _MOVED_LEVELS),
                np.iinfo(value.dtype),
            )
            return moved.clip(ends.min, ends.max).astype(value.dtype)
        if value.dtype.kind != "f":
            return value
        sizes = np.where(np.isfinite(value), abs(value), 0)
        if name in self._rounded_to_8_bits:
            return (value + noise * sizes.max(-1, keepdims=True) / 254).astype(value.dtype)
        is_exact = value == np.rint(value)  # as masks are
        return (value + noise * sizes * _HALF_PRECISION * ~is_exact).astype(value.dtype)

    def _ends_a_unit(self, name: str) -> bool:
        network = self.network
        if name in network.outputs:
            return True
        if network.producers[name].op_type == "DequantizeLinear" or self._is_only_rounded(name):
            return False
        return type_of_levels(network, name) not in NOT_IN_NUMPY

    def _is_only_rounded(self, name: str) -> bool:
        """It holds for a tensor that nothing reads, too."""
        return all(
            reader.op_type == "QuantizeLinear"
            or (reader.op_type in _FOLDED_INTO_A_RANGE and self._is_only_rounded(reader.output[0]))
            for reader in self.network.consumers.get(name, ())
        )

    def _may_round(self, node: Node) -> bool:
        makers = filter(None, map(self.network.producers.get, node.input[1:2]))
        return bool(_PRODUCT.search(node.op_type)) and any(map(is_quantized, [node, *makers]))


def are_levels(value: Any) -> bool:
    return bool(value.dtype.kind in "iu" and value.dtype.itemsize <= 2)
