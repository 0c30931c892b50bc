"""Which quantized operators and types work on each runtime and release.

Each scenario is a small model that is quantized already. It works where the runtime itself runs its
quantized nodes, and no output is off by more than 3% of the outputs' range. One model stands for a
whole row, so other shapes and attributes may do otherwise. Its int8 weights have seven bits, since
eight can saturate on x86.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Callable

import numpy as np

from quantrepro import Case, Trial, WrongNumbers

from . import _models as made
from ._models import IMAGE, ROWS, levels, middle, scales

case = Case(url=None, reported_on=None, survey=True)

WRONG = WrongNumbers("the outputs are not those that the operator specifies")


def row(name: str, title: str, build: Callable[..., None], *given: object, **more: object) -> None:
    """The title's words before the colon are its group in the table."""

    def model(path: Path) -> None:
        build(path, *given, **more)

    def scenario(trial: Trial) -> None:
        truth = np.load(trial.model.with_name(made.TRUTH))
        [actual], span = trial.run(trial.model, truth["x"]), np.ptp(truth["y"].astype(float))
        trial.assert_equal(actual, truth["y"], within=0.03 * span, symptom=WRONG)

    model.__name__ = scenario.__name__ = name
    scenario.__doc__ = title
    case.scenario(case.model()(model), symptom=WRONG)(scenario)


def weight_only(path: Path, type: str, attributes: str = "", shape: tuple[int, ...] = ()) -> None:
    weight = levels("int4" if "float" in type else type, 64, 32).astype(made.dtype_of(type))
    made.stored_weight(path, weight, scales(*shape), attributes)


def bias(path: Path) -> None:
    body = "b = DequantizeLinear<axis=0>(levels, s, z)  y = Add(x, b)"
    own = {"levels": np.arange(64, dtype=np.int32) * 50, "z": middle("int32", 64)}
    made.save(path, body, np.ones(ROWS, np.float32), s=scales(64), **own)


alone = partial(made.qdq, type="uint8", shape=IMAGE)
FINE = {"ys": np.float32(1 / 256), "yz": np.uint8(0)}

row("quantize_uint8", "Conversions: QuantizeLinear to uint8", made.quantize, "uint8")
row("quantize_int8", "Conversions: QuantizeLinear to int8", made.quantize, "int8")
row("quantize_uint16", "Conversions: QuantizeLinear to uint16", made.quantize, "uint16", 21)
row("dequantize_uint8", "Conversions: DequantizeLinear of uint8", made.dequantize, "uint8")
row("dequantize_int8", "Conversions: DequantizeLinear of int8", made.dequantize, "int8")
row("dequantize_uint16", "Conversions: DequantizeLinear of uint16", made.dequantize, "uint16", 21)
row(
    "dequantize_axis",
    "Conversions: DequantizeLinear per channel",
    made.dequantize,
    "int8",
    axis=True,
)
row("dequantize_int32", "Conversions: DequantizeLinear of an int32 bias", bias)

row("qdq_conv_u8u8", "Static, QDQ: Conv, uint8 × uint8", made.qdq_conv, "uint8", "uint8")
row("qdq_conv_u8s8", "Static, QDQ: Conv, uint8 × int8", made.qdq_conv, "uint8", "int8")
row("qdq_conv_s8s8", "Static, QDQ: Conv, int8 × int8", made.qdq_conv, "int8", "int8")
row("qdq_conv_channels", "Static, QDQ: Conv, per channel", made.qdq_conv, "uint8", "int8", True)
row("qdq_conv_u16s8", "Static, QDQ: Conv, uint16 × int8", made.qdq_conv, "uint16", "int8")
for name, types in {
    "u8u8": ("uint8", "uint8"),
    "u8s8": ("uint8", "int8"),
    "s8s8": ("int8", "int8"),
    "u16u8": ("uint16", "uint8"),
}.items():
    title = f"Static, QDQ: MatMul, {' × '.join(types)}"
    row(f"qdq_matmul_{name}", title, made.qdq_product, "MatMul", *types)
row("qdq_gemm", "Static, QDQ: Gemm, uint8 × int8", made.qdq_product, "Gemm", "uint8", "int8")
row("qdq_add", "Static, QDQ: Add of a uint8 tensor to itself", alone, "result = Add(a, a)")
row("qdq_sigmoid", "Static, QDQ: Sigmoid, uint8", alone, "result = Sigmoid(a)", **FINE)
row("qdq_softmax", "Static, QDQ: Softmax, uint8", alone, "result = Softmax(a)", **FINE)
row(
    "qdq_maxpool",
    "Static, QDQ: MaxPool, uint8",
    partial(alone, node="result = MaxPool<kernel_shape=[2,2]>(a)", ys=np.float32(1 / 32)),
)

for operator in ("Conv", "MatMul"):
    for name, types in {
        "u8u8": ("uint8", "uint8"),
        "u8s8": ("uint8", "int8"),
        "s8s8": ("int8", "int8"),
    }.items():
        title = f"Static, QOperator: QLinear{operator}, {' × '.join(types)}"
        row(f"qlinear_{operator.lower()}_{name}", title, made.qlinear, operator, *types)
row("qlinear_add", "Static, QOperator: QLinearAdd, uint8", made.qlinear_add)

for operator in ("MatMul", "Conv"):
    for weight in ("uint8", "int8"):
        title = f"Dynamic: {operator}Integer, {weight} weights"
        row(f"dynamic_{operator.lower()}_{weight}", title, made.dynamic, operator, weight)

row("nbits_4", "Weights only: MatMulNBits, 4 bits", made.nbits, 4)
row("nbits_4_zeros", "Weights only: MatMulNBits, 4 bits, zero points", made.nbits, 4, zeros=True)
row(
    "nbits_4_level_4",
    "Weights only: MatMulNBits, 4 bits, accuracy_level=4",
    partial(made.nbits, bits=4, more=", accuracy_level=4"),
)
row("nbits_4_float16", "Weights only: MatMulNBits, 4 bits, float16", made.nbits, 4, "float16")
row("nbits_8", "Weights only: MatMulNBits, 8 bits", made.nbits, 8)
row("nbits_2", "Weights only: MatMulNBits, 2 bits", made.nbits, 2)
row("table_int4", "Weights only: GatherBlockQuantized, int4", made.table, "int4")
row("table_uint8", "Weights only: GatherBlockQuantized, 4 bits in uint8", made.table, "uint8")
row("weight_int8", "Weights only: DequantizeLinear, int8", weight_only, "int8")
row("weight_float8", "Weights only: DequantizeLinear, float8", weight_only, "float8_e4m3fn")
row(
    "weight_int4_blocks",
    "Weights only: DequantizeLinear, int4 in blocks",
    partial(weight_only, type="int4", attributes="<axis=0, block_size=32>", shape=(2, 32)),
)

row("float16_matmul", "Float16: MatMul", made.float16, "MatMul")
row("float16_conv", "Float16: Conv", made.float16, "Conv")
