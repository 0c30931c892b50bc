"""What is kept of a tensor once its values have been freed."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

from quantrepro.guest.graphs import Array
from quantrepro.guest.numbers.measures import distance
from quantrepro.guest.numbers.network import Network, attributes_of
from quantrepro.guest.outputs import as_array

_KEPT, _COMPARED = 4096, 32768


class Extent(NamedTuple):
    """A tensor of the float model."""

    low: float
    high: float
    numbers: int
    sample: Array
    bounded: bool
    """Whether its ends are limits that any data would reach, as an image's are."""

    @property
    def largest(self) -> float:
        return max(-self.low, self.high)


def extent_of(values: Sequence[Any]) -> Extent | None:
    if not (are_floats(values) and (count := sum(value.size for value in values))):
        return None
    low = min(float(value.min()) for value in values if value.size)
    high = max(float(value.max()) for value in values if value.size)
    sample = sampled(values, _KEPT)
    bounded = all(end == 0 or (sample == end).sum() > 2 for end in (min(low, 0), max(high, 0)))
    return Extent(low, high, count, sample, bounded)


def joined(extents: Sequence[Extent]) -> Extent:
    """Return a tensor's extent on all the data, from those on parts of it."""
    lows, highs, numbers, samples, bounded = zip(*extents)
    return Extent(min(lows), max(highs), sum(numbers), sampled(samples, _KEPT), all(bounded))


def as_tensors(values: Sequence[Any]) -> list[Array]:
    """Return each batch's value, with a sequence or a map as one vector."""
    return list(map(as_array, values))


def are_floats(values: Sequence[Any]) -> bool:
    return all(hasattr(value, "dtype") and value.dtype.kind == "f" for value in values)


def sampled(values: Sequence[Array], most: int = _COMPARED) -> Array:
    """Return about `most` numbers from all the batches: from the same places, for equal shapes."""
    import numpy as np

    least, parts = max(1, -(-sum(value.size for value in values) // most)), []
    for value in values:
        stride = least
        while value.size and math.gcd(stride, value.size) > 1:  # or it would keep to a few columns
            stride += 1
        parts.append(value.reshape(-1)[::stride])
    return np.concatenate(parts).astype(np.float64)


def same_shapes(first: Sequence[Array], second: Sequence[Array]) -> bool:
    return [value.shape for value in first] == [value.shape for value in second]


def mean_distance(actual: Array, expected: Any) -> float:
    """Return the root of the mean square of the difference."""
    import numpy as np

    expected = np.broadcast_to(expected, actual.shape) if np.ndim(expected) == 0 else expected
    return distance(actual, expected) / math.sqrt(max(1, expected.size))


def clamp_after(network: Network, tensor: str) -> tuple[float, float]:
    """Return the limits of a Relu or Clip that alone reads a tensor. Beyond them nothing counts."""
    readers, limits = network.consumers.get(tensor, []), [-math.inf, math.inf]
    if len(readers) == 1 and tensor not in network.outputs:
        node = readers[0]
        limits[0] = 0 if node.op_type == "Relu" else limits[0]
        for place, end in enumerate(("min", "max") if node.op_type == "Clip" else ()):
            name = [*node.input, "", ""][place + 1]
            given = network.array(name).ravel()[0] if name in network.weights else limits[place]
            limits[place] = float(attributes_of(node).get(end, given))
    return limits[0], limits[1]
