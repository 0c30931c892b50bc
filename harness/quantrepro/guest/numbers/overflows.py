"""Biases and scales that do not fit the type that has to hold them."""

from __future__ import annotations

from quantrepro.guest.models import is_quantized
from quantrepro.guest.numbers.network import FLOAT16, FLOAT32, INT32, Network, Piece
from quantrepro.guest.numbers.rounding import HALF
from quantrepro.guest.numbers.weights import scales_in

_LARGEST_INT32 = 2**31 - 1
_SMALLEST_NORMAL_HALF = 2.0**-14


def saturated_bias(network: Network, piece: Piece) -> str | None:
    """Return a bias of which a quantized piece holds a level at the very end of int32."""
    readers = [n for n in piece.nodes if is_quantized(n) or n.op_type in ("Add", "Reshape")]
    for name in (name for node in readers for name in node.input):
        if _type_of(network, name) == INT32:
            levels = network.array(name).astype("int64")
            if abs(levels).max(initial=0) >= _LARGEST_INT32:
                return str(name)
    return None


def useless_scale(network: Network, piece: Piece) -> str | None:
    """Return a scale that is 0 throughout, so that all that it multiplies is lost."""
    return next((n for n in scales_in(network, piece) if not network.array(n).any()), None)


def has_oversized_float_bias(network: Network, piece: Piece) -> bool:
    """Whether int32 cannot hold a float bias at its input's scale times its weight's."""
    for node in piece.nodes:
        if node.op_type not in ("Conv", "ConvTranspose", "Gemm") or len(node.input) != 3:
            continue
        data, weight, bias = node.input
        if _type_of(network, bias) != FLOAT32 or not (step := _finest_step(network, data)):
            continue
        weight_step = _finest_step(network, weight)
        if _type_of(network, weight) == FLOAT32:  # the optimizer rounds that to int8 too
            weight_step = float(abs(network.array(weight)).max(initial=0)) / 127
        largest = float(abs(network.array(bias)).max(initial=0))
        if weight_step and largest > _LARGEST_INT32 * step * weight_step:
            return True
    return False


def error_of_half_scales(network: Network, piece: Piece) -> float:
    """Return the relative error that a piece's scales can have for being subnormal in float16."""
    scales = scales_in(network, piece)
    halves = [network.array(name) for name in scales if _type_of(network, name) == FLOAT16]
    smallest = float(min((abs(each).max(initial=0) for each in halves), default=1))
    return 0 if smallest >= _SMALLEST_NORMAL_HALF else HALF.finest / max(smallest, HALF.finest)


def _type_of(network: Network, name: str) -> int | None:
    return network.weights[name].data_type if name in network.weights else None


def _finest_step(network: Network, name: str) -> float | None:
    """Return the smallest scale of the DequantizeLinear that makes a tensor, if one does."""
    node = network.producers.get(name)
    if node and node.op_type == "DequantizeLinear" and node.input[1] in network.weights:
        return float(abs(network.array(node.input[1])).min())
    return None
