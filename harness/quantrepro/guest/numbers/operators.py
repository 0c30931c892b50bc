"""The quantized operators: the float operator that each stands for, and what its inputs are.

A test holds the table to the schemas of ONNX and of ORT's own domain.
"""

from __future__ import annotations

import re
from typing import NamedTuple, Optional, Tuple

from quantrepro.guest.numbers.network import Node

KEEPS_LEVELS = re.compile(
    "(Identity|Reshape|Flatten|Squeeze|Unsqueeze|Transpose|Slice|Split|Concat|Expand|Tile|Pad|Resize"
    "|Gather(Elements|ND)?|MaxPool|Relu|Clip|DepthToSpace|SpaceToDepth)$"
)
"""The float operators that can take levels as their first input, and then give levels."""

Places = Tuple[int, Optional[int], Optional[int]]
"""The places, among a node's inputs, of some levels, of their scale and of their zero point."""


class Signature(NamedTuple):
    operator: str
    """The float operator."""
    inputs: tuple[Places | int, ...]
    """That operator's inputs in order. A single place is of one that is not quantized."""
    output: int | None = None
    """The place of the scale to which the result is rounded. Its zero point comes next."""
    rounds_input: bool = False
    """Whether it rounds a float input to 8 bits, over that input's own range."""


class Operand(NamedTuple):
    """An input by name. What a node does without is empty."""

    values: str
    scale: str = ""
    zero: str = ""
    quantized: bool = False


_FIRST, _SECOND = (0, 1, 2), (3, 4, 5)
SIGNATURES = {
    "QuantizeLinear": Signature("Identity", (0,), 1),
    "DequantizeLinear": Signature("Identity", (_FIRST,)),
    "DynamicQuantizeLinear": Signature("Identity", (0,), rounds_input=True),
    "QLinearConv": Signature("Conv", (_FIRST, _SECOND, 8), 6),
    "QLinearMatMul": Signature("MatMul", (_FIRST, _SECOND), 6),
    "QLinearAdd": Signature("Add", (_FIRST, _SECOND), 6),
    "QLinearMul": Signature("Mul", (_FIRST, _SECOND), 6),
    "QGemm": Signature("Gemm", (_FIRST, _SECOND, 6), 7),
    "QLinearSigmoid": Signature("Sigmoid", (_FIRST,), 3),
    "QLinearLeakyRelu": Signature("LeakyRelu", (_FIRST,), 3),
    "QLinearSoftmax": Signature("Softmax", (_FIRST,), 3),
    "QLinearAveragePool": Signature("AveragePool", (_FIRST,), 3),
    "QLinearGlobalAveragePool": Signature("GlobalAveragePool", (_FIRST,), 3),
    "QLinearWhere": Signature("Where", (0, (1, 2, 3), (4, 5, 6)), 7),
    "QLinearConcat": Signature("Concat", ((2, 3, 4),), 0),
    "ConvInteger": Signature("Conv", ((0, None, 2), (1, None, 3))),
    "MatMulInteger": Signature("MatMul", ((0, None, 2), (1, None, 3))),
    "MatMulInteger16": Signature("MatMul", ((0, None, None), (1, None, None))),
    "MatMulIntegerToFloat": Signature("MatMul", ((0, 2, 4), (1, 3, 5), 6)),
    "DynamicQuantizeMatMul": Signature("MatMul", (0, (1, 2, 3), 4), rounds_input=True),
    "DynamicQuantizeLSTM": Signature(
        "LSTM", (0, (1, 8, 9), (2, 10, 11), 3, 4, 5, 6, 7), rounds_input=True
    ),
    "QAttention": Signature("Attention", ((0, 3, 6), (1, 4, 7), 2, 5, 8)),
    "QEmbedLayerNormalization": Signature(
        "EmbedLayerNormalization", (0, 1, *((n, n + 6, n + 11) for n in range(2, 7)), 7)
    ),
    "MatMulNBits": Signature("MatMul", (0, (1, 2, 3), 5)),
    "MatMulBnb4": Signature("MatMul", (0, (1, 2, None))),
    "MatMulFpQ4": Signature("MatMul", (0, (1, None, None))),
    "GatherBlockQuantized": Signature("Gather", ((0, 2, 3), 1)),
}
GIVES_SUMS = ("ConvInteger", "MatMulInteger", "MatMulInteger16")
"""These leave their int32 result to a Cast and a Mul by the scales."""


def float_operator(node: Node) -> str:
    kind: str = node.op_type
    return SIGNATURES[kind].operator if kind in SIGNATURES else kind


def operands(node: Node) -> list[Operand]:
    """Return the inputs that a node's float operator would have. The node may be a float one."""
    if node.op_type not in SIGNATURES:
        return [Operand(name) for name in node.input]
    inputs = SIGNATURES[node.op_type].inputs
    if node.op_type == "QLinearConcat":
        inputs = tuple((n, n + 1, n + 2) for n in range(2, len(node.input), 3))
    return [
        Operand(input_at(node, each))
        if isinstance(each, int)
        else Operand(
            input_at(node, each[0]), input_at(node, each[1]), input_at(node, each[2]), True
        )
        for each in inputs
    ]


def rounded_result(node: Node) -> Operand | None:
    """Return a node's first output, if it is levels whose scale is among the inputs."""
    place = SIGNATURES[node.op_type].output if node.op_type in SIGNATURES else None
    if place is None or not input_at(node, place):
        return None
    return Operand(node.output[0], node.input[place], input_at(node, place + 1), True)


def input_at(node: Node, place: int | None) -> str:
    return "" if place is None or place >= len(node.input) else str(node.input[place])
