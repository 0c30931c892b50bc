"""The ways in which a quantized model rounds, computed with numpy and not with ORT."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from quantrepro.guest.graphs import Array
from quantrepro.guest.numbers.network import FLOAT16, UINT8, Network, Node, attributes_of
from quantrepro.guest.numbers.operators import KEEPS_LEVELS, Operand, operands, rounded_result
from quantrepro.guest.numbers.packing import BFLOAT16

EVEN_NOISE = math.sqrt(12)
"""Rounding errs by a step over this, as a root mean square."""

# By ONNX's numbers for the types: the bits, and whether there is a sign.
INTEGER_TYPES = {
    2: (8, False),
    3: (8, True),
    4: (16, False),
    5: (16, True),
    21: (4, False),
    22: (4, True),
    25: (2, False),
    26: (2, True),
}
# The same for floats: the bits of the significand, the largest number and the smallest step.
FLOAT_TYPES = {
    FLOAT16: (11, 65504.0, 2.0**-24),
    BFLOAT16: (8, 3.38e38, 2.0**-133),
    17: (4, 448.0, 2.0**-9),
    18: (4, 240.0, 2.0**-10),
    19: (3, 57344.0, 2.0**-16),
    20: (3, 57344.0, 2.0**-17),
    23: (2, 6.0, 0.5),
}


class Rounding:
    bits: int

    def rounded(self, values: Array) -> Array:
        raise NotImplementedError

    def clipped(self, values: Array) -> Array:
        return values

    def steps(self, values: Array) -> Any:
        """Return the distance between the levels at each value, or one distance for all."""
        raise NotImplementedError


@dataclass(frozen=True)
class Grid(Rounding):
    """Even levels, with one scale and one zero point."""

    scale: float
    zero: int
    bits: int
    signed: bool = False

    @property
    def ends(self) -> tuple[int, int]:
        """The lowest and the highest level, counted from the zero point."""
        lowest = -(2 ** (self.bits - 1)) if self.signed else 0
        return lowest - self.zero, lowest + 2**self.bits - 1 - self.zero

    @property
    def range(self) -> tuple[float, float]:
        low, high = sorted(end * self.scale for end in self.ends)
        return low, high

    def rounded(self, values: Array) -> Array:
        import numpy as np

        scale = np.float32(self.scale)
        return np.asarray(np.clip(np.rint(values / scale), *self.ends) * scale, values.dtype)

    def clipped(self, values: Array) -> Array:
        import numpy as np

        return np.asarray(np.clip(values, *self.range), values.dtype)

    def steps(self, values: Array) -> Any:
        low, high = self.range
        return abs(self.scale) * ((values >= low) & (values <= high))

    def levels(self, values: Array, dtype: Any) -> Array:
        import numpy as np

        return np.asarray(np.clip(np.rint(values / self.scale), *self.ends) + self.zero, dtype)

    def real(self, levels: Array) -> Array:
        import numpy as np

        return np.asarray((levels.astype(np.float32) - self.zero) * np.float32(self.scale))


@dataclass(frozen=True)
class OwnRange(Rounding):
    """Dynamic quantization: even levels over each batch's own range."""

    bits: int = 8

    def rounded(self, values: Array) -> Array:
        return self._grid(values).rounded(values)

    def steps(self, values: Array) -> Any:
        return self._grid(values).scale

    def _grid(self, values: Array) -> Grid:
        import numpy as np

        low, high = values.min(initial=0), values.max(initial=0)
        scale = np.float32(high - low) / np.float32(2**self.bits - 1)
        if not 0 < scale < np.inf:
            return Grid(1, 0, self.bits)
        return Grid(float(scale), int(np.rint(-low / scale)), self.bits)


@dataclass(frozen=True)
class NarrowFloat(Rounding):
    bits: int
    largest: float
    finest: float
    scale: float = 1
    """What its numbers are multiplied by. `largest` and `finest` have been."""

    def rounded(self, values: Array) -> Array:
        import numpy as np

        within = self.clipped(values)
        steps = self.steps(within)
        return np.asarray(np.rint(within / steps) * steps, values.dtype)

    def clipped(self, values: Array) -> Array:
        import numpy as np

        return np.asarray(np.clip(values, -self.largest, self.largest), values.dtype)

    def steps(self, values: Array) -> Any:
        import numpy as np

        scale = np.float32(self.scale)
        exponents = np.frexp(self.clipped(values) / scale)[1]
        steps = np.where(values == 0, 0, np.ldexp(scale, exponents - self.bits))
        return np.maximum(steps, np.float32(self.finest))


HALF = NarrowFloat(*FLOAT_TYPES[FLOAT16])


def rounding_at(network: Network, node: Node) -> Rounding | None:
    """Return how a conversion rounds or reads a tensor, if one constant scale serves all of it."""
    if node.op_type == "DynamicQuantizeLinear":
        return OwnRange()
    return rounding_of(network, rounded_result(node) or operands(node)[0])


def rounding_of(network: Network, levels: Operand) -> Rounding | None:
    if levels.scale not in network.weights or (levels.zero and levels.zero not in network.weights):
        return None
    if (scales := network.array(levels.scale)).size != 1:
        return None
    kind = type_of_levels(network, levels.zero or levels.values)
    zero = network.array(levels.zero).ravel()[0] if levels.zero else 0
    return rounding_to(kind, float(scales.ravel()[0]), zero)


def rounding_to(kind: int | None, scale: float, zero: Any = 0) -> Rounding | None:
    if kind in FLOAT_TYPES:
        bits, largest, finest = FLOAT_TYPES[kind]
        return NarrowFloat(bits, largest * abs(scale), finest * abs(scale), abs(scale))
    return Grid(scale, int(zero), *INTEGER_TYPES[kind]) if kind in INTEGER_TYPES else None


def type_of_levels(network: Network, name: str) -> int | None:
    """Return ONNX's number for the type of some levels, unless it is decided as the model runs."""
    while node := network.producers.get(name):
        if result := rounded_result(node):
            if not result.zero and node.op_type == "QuantizeLinear":
                return int(attributes_of(node).get("output_dtype") or UINT8)
            name = result.zero or next(each.values for each in operands(node) if each.quantized)
        elif KEEPS_LEVELS.match(node.op_type):
            name = node.input[0]
        else:
            return None
    if name in network.weights:
        return int(network.weights[name].data_type)
    declared = (each.type for each in network.proto.graph.input if each.name == name)
    return next((int(each.tensor_type.elem_type) for each in declared), None)


def even_bits(kind: int | None) -> int | None:
    """Return the width of the even levels that would round about as finely as a type does."""
    if kind in FLOAT_TYPES:
        return FLOAT_TYPES[kind][0] + 2
    return INTEGER_TYPES[kind][0] if kind in INTEGER_TYPES else None
