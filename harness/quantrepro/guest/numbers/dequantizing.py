"""The numbers that levels stand for, as each operator's specification lays them out."""

from __future__ import annotations

from typing import Any, Mapping

from quantrepro.guest.graphs import Array
from quantrepro.guest.numbers.network import UINT8, Network, Node, attributes_of
from quantrepro.guest.numbers.operators import input_at, operands
from quantrepro.guest.numbers.packing import unpacked

# What MatMulBnb4's codes stand for, by its `quant_type`: FP4 and NF4.
_FP4 = (0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4)
_NF4_BELOW_ZERO = (-1, -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.09105)
_NF4_ABOVE_ZERO = (0.0795803, 0.1609302, 0.2461123, 0.3379152, 0.4407098, 0.562617, 0.7229568, 1)
_CODE_BOOKS = ((*_FP4, *(-size for size in _FP4)), (*_NF4_BELOW_ZERO, 0, *_NF4_ABOVE_ZERO))


def dequantized(network: Network, node: Node, number: int, known: Mapping[str, Any]) -> Any:
    """Return a node's quantized operand as its float operator takes it, or `None` if unknown.

    `known` has the values of its levels, and of any scale and zero point.
    """
    kind, attributes, operand = node.op_type, attributes_of(node), operands(node)[number]
    levels: Any = known.get(operand.values)
    scale: Any = known.get(operand.scale)
    zero: Any = known.get(operand.zero)
    if levels is None or kind == "MatMulFpQ4":
        return None
    if kind == "MatMulNBits":
        return _blockwise_matrix(levels, scale, zero, known.get(input_at(node, 4)), attributes)
    if kind == "MatMulBnb4":
        return _coded_matrix(levels, scale, attributes)
    if kind == "GatherBlockQuantized":
        if packed_bits(network, node):
            bits = attributes.get("bits", 4)
            levels = unpacked(levels, bits)
            zero = 2 ** (bits - 1) if zero is None else unpacked(zero, bits)[..., : scale.shape[-1]]
        axis = attributes.get("quantize_axis", 1)
        block = attributes.get("block_size", 128) or levels.shape[axis]
        return real_numbers(levels, scale, zero, axis, block)
    if kind == "DynamicQuantizeLSTM":  # it has a scale for each direction, and is transposed
        scale, zero = (each.reshape(len(levels), 1, -1) for each in (scale, zero))
        return real_numbers(levels, scale, zero).swapaxes(1, 2)
    if kind == "DequantizeLinear":
        axis, block = attributes.get("axis", 1), attributes.get("block_size", 0)
        return real_numbers(levels, scale, zero, axis, block)
    by_rows = "Conv" in kind or attributes.get("transB")
    return real_numbers(levels, scale, zero, -2 if number == 0 else 0 if by_rows else -1)


def packed_bits(network: Network, node: Node) -> int | None:
    """Return the bits of each of a node's weights, if it packs them into bytes itself."""
    if node.op_type == "GatherBlockQuantized":
        table = network.weights.get(node.input[0])
        packs = table is not None and table.data_type == UINT8
    else:
        packs = node.op_type in ("MatMulNBits", "MatMulBnb4", "MatMulFpQ4")
    return int(attributes_of(node).get("bits", 4)) if packs else None


def real_numbers(levels: Any, scale: Any, zero: Any, axis: int = 1, block: int = 0) -> Any:
    import numpy as np

    exact = np.float64 if levels.dtype == np.int32 else np.float32
    numbers = levels.astype(exact)
    if zero is not None:
        numbers = numbers - spread_over(np.asarray(zero, exact), levels, axis, block)
    return numbers if scale is None else numbers * spread_over(scale, levels, axis, block)


def spread_over(parameter: Any, values: Any, axis: int, block: int = 0) -> Any:
    """Return scales or zero points in a shape that broadcasts against the values."""
    if parameter.size == 1:
        return parameter.reshape(())
    if block:
        return parameter.repeat(block, axis).take(range(values.shape[axis]), axis)
    if parameter.ndim > 1:
        return parameter
    return parameter.reshape([-1 if n == axis % values.ndim else 1 for n in range(values.ndim)])


def _blockwise_matrix(
    packed: Array, scales: Any, zeros: Any, groups: Any, attributes: Mapping[str, Any]
) -> Any:
    """`groups` gives the block of each row, where they are not in order."""
    import numpy as np

    bits, rows, columns = attributes.get("bits", 4), attributes["K"], attributes["N"]
    if 8 % bits or not packed.size:
        return None
    scales = scales.reshape(columns, -1)
    if zeros is None:
        zeros = np.full(scales.shape, 2 ** (bits - 1))
    elif zeros.dtype == np.uint8:
        zeros = unpacked(zeros.reshape(columns, -1), bits)[:, : scales.shape[1]]
    blocks = np.arange(rows) // attributes["block_size"] if groups is None else groups[:rows]
    levels = unpacked(packed.reshape(columns, -1), bits)[:, :rows]
    return real_numbers(levels, scales[:, blocks], zeros.reshape(scales.shape)[:, blocks]).T


def _coded_matrix(packed: Array, scales: Any, attributes: Mapping[str, Any]) -> Any:
    import numpy as np

    rows, columns = attributes["K"], attributes["N"]
    codes = unpacked(packed.reshape(-1, 1), 4)[:, ::-1].ravel()[: rows * columns]
    numbers = np.array(_CODE_BOOKS[attributes["quant_type"]], np.float32)[codes]
    numbers = real_numbers(numbers, scales.ravel(), None, 0, attributes["block_size"])
    matrix = numbers.reshape(columns, rows)
    return matrix.T if attributes.get("transB", 1) else matrix
