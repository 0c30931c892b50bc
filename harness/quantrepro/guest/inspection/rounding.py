"""The ways in which a quantized model rounds, computed with numpy and not with ORT."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from quantrepro.guest.graphs import Array
from quantrepro.guest.inspection.network import FLOAT16, Network, Node, attributes_of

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
    17: (4, 448.0, 2.0**-9),
    18: (4, 240.0, 2.0**-10),
    19: (3, 57344.0, 2.0**-16),
    20: (3, 57344.0, 2.0**-17),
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

        exponents = np.frexp(self.clipped(values))[1]
        return np.maximum(np.ldexp(np.float32(1), exponents - self.bits), np.float32(self.finest))


HALF = NarrowFloat(*FLOAT_TYPES[FLOAT16])


def rounding_at(network: Network, node: Node, place: int = 0) -> Rounding | None:
    """Return how a node reads or rounds an input, if its scale and zero point come next."""
    if node.op_type == "DynamicQuantizeLinear":
        return OwnRange()
    scale, zero = [*node.input[place + 1 : place + 3], "", ""][:2]
    if not (node.op_type.startswith(("Q", "Deq")) and scale in network.weights):
        return None
    scales = network.array(scale)
    if scales.size != 1 or scales.dtype.kind != "f" or (zero and zero not in network.weights):
        return None
    step = float(scales.ravel()[0])
    if not zero and node.op_type != "QuantizeLinear":
        return None  # the type is then that of whatever it reads
    kind = network.weights[zero].data_type if zero else attributes_of(node).get("output_dtype") or 2
    if kind in FLOAT_TYPES:
        bits, largest, finest = FLOAT_TYPES[kind]
        return NarrowFloat(bits, largest * step, finest * step)
    if kind not in INTEGER_TYPES:
        return None
    level = int(levels_of(network, zero).ravel()[0]) if zero else 0
    return Grid(step, level, *INTEGER_TYPES[kind])


def levels_of(network: Network, name: str) -> Array:
    """Return a stored tensor of integers in a type of numpy's own, which 4 bits are not."""
    import numpy as np

    stored = network.array(name)
    return np.asarray(stored[stored.dtype.names[0]] if stored.dtype.names else stored, np.int32)
