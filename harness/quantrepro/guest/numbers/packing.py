"""Reading tensors of the types that numpy lacks. Each release of onnx returns them another way."""

from __future__ import annotations

import math
from typing import Any

from quantrepro.guest.graphs import Array

BFLOAT16 = 16
# By ONNX's numbers for the types: the bits, and whether there is a sign.
_PACKED_INTEGERS = {21: (4, False), 22: (4, True), 25: (2, False), 26: (2, True)}
# The bits of the exponent and of the fraction, the exponent's bias, and the codes of no number.
_SMALL_FLOATS: dict[int, tuple[int, int, int, tuple[int, ...]]] = {
    17: (4, 3, 7, (127, 255)),
    18: (4, 3, 8, (128,)),
    19: (5, 2, 15, (*range(124, 128), *range(252, 256))),
    20: (5, 2, 16, (128,)),
    23: (2, 1, 1, ()),
}
_WITH_INFINITIES, _POWER_OF_TWO = 19, 24
NOT_IN_NUMPY = {BFLOAT16, _POWER_OF_TWO, *_PACKED_INTEGERS, *_SMALL_FLOATS}


def decoded(tensor: Any) -> Array:
    """Return a tensor of one of these types as int8, uint8 or float32."""
    import numpy as np

    kind, count = tensor.data_type, math.prod(tensor.dims)
    unit = "<u2" if kind == BFLOAT16 else "u1"
    codes = np.frombuffer(tensor.raw_data or np.array(tensor.int32_data).astype(unit).data, unit)
    values: Any
    if kind == BFLOAT16:
        values = (codes.astype(np.uint32) << 16).view(np.float32)
    elif kind == _POWER_OF_TWO:
        values = np.append(2.0 ** np.arange(-127, 128), np.nan).astype(np.float32)[codes]
    elif kind in _PACKED_INTEGERS:
        bits, signed = _PACKED_INTEGERS[kind]
        values = unpacked(codes, bits)
        values = (values << (8 - bits)).view(np.int8) >> (8 - bits) if signed else values
    else:
        exponent, fraction = _SMALL_FLOATS[kind][:2]
        values = _numbers_of_codes(kind)[unpacked(codes, 1 + exponent + fraction)]
    return np.asarray(values[:count].reshape(tensor.dims))


def unpacked(packed: Array, bits: int) -> Array:
    """Return the fields of bytes along the last axis, the lowest bits first."""
    import numpy as np

    fields = np.stack([(packed >> shift) & (2**bits - 1) for shift in range(0, 8, bits)], -1)
    return fields.reshape(*packed.shape[:-1], -1).astype(np.uint8, copy=False)


def _numbers_of_codes(kind: int) -> Array:
    import numpy as np

    exponent_bits, fraction_bits, bias, no_numbers = _SMALL_FLOATS[kind]
    exponent, fraction = np.divmod(
        np.arange(2 ** (exponent_bits + fraction_bits)), 2**fraction_bits
    )
    sizes = ((exponent > 0) + fraction / 2**fraction_bits) * 2.0 ** (exponent.clip(1) - bias)
    numbers = np.concatenate([sizes, -sizes]).astype(np.float32)
    numbers[list(no_numbers)] = np.nan
    if kind == _WITH_INFINITIES:
        numbers[[124, 252]] = np.inf, -np.inf
    return numbers
