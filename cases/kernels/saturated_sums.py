"""uint8 × int8 products are wrong on x86 CPUs without VNNI.

Without VNNI, ORT multiplies uint8 by int8 with an instruction that adds each two neighbouring
products in 16 bits, and saturates. 250 × 120 twice is 60000, which is cut to 32767. So one model
gives different numbers on different machines. The report met this in a QLinearConv, and its thread
follows it to the integer matrix product that MatMulInteger uses too.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/16105",
    reported_on="1.5.1",
    limit="hardware",
)

SATURATED = WrongNumbers(
    "sums of products saturate at 16 bits",
    judged="a kernel is at fault in ...: sums of int8 products saturate",
)

ROWS = np.full((2, 8), 250, np.uint8)


def save_matmul(path: Path, weight: int, integer: str) -> None:
    graph = "(uint8[2,8] x) => (int32[2,4] y) { y = MatMulInteger(x, w) }"
    save_graph(path, graph, w=np.full((8, 4), weight, integer))


@case.model()
def int8_weights(path: Path) -> None:
    save_matmul(path, 120, "int8")


@case.model()
def uint8_weights(path: Path) -> None:
    save_matmul(path, 120, "uint8")


@case.model()
def seven_bit_weights(path: Path) -> None:
    save_matmul(path, 60, "int8")


@case.scenario(
    int8_weights, symptom=SATURATED, control=uint8_weights, cpu={"avx2": True, "vnni": False}
)
def minimal(trial: Trial) -> None:
    """MatMulInteger of uint8 250s by int8 120s. The control holds its 120s as uint8."""
    expected = ROWS.astype(np.int32) @ trial.weights(trial.model)["w"]
    trial.assert_equal(trial.run(trial.model, ROWS)[0], expected, symptom=SATURATED)


@case.workaround(minimal, model=seven_bit_weights)
def workaround_seven_bits(trial: Trial) -> None:
    """Keep int8 weights within seven bits, which quantizing with `reduce_range=True` does."""
    minimal.body(trial)


@case.model()
def conv(path: Path) -> None:
    graph = "(float[1,8,2,2] x) => (float[1,2,2,2] y) { y = Conv<kernel_shape=[1,1]>(x, w) }"
    save_graph(path, graph, opset=13, w=np.ones((2, 8, 1, 1), np.float32))


def all_uint8(trial: Trial) -> None:
    image = np.linspace(0.9, 1, 32, dtype=np.float32).reshape(1, 8, 2, 2)
    trial.assert_close(trial.quantize_static([image], **QDQ_UINT8), symptom=SATURATED)


@case.scenario(conv, symptom=SATURATED, control=all_uint8, cpu={"avx2": True, "vnni": False})
def qdq_conv(trial: Trial) -> None:
    """A Conv in the QDQ format, of uint8 by int8. The control has uint8 weights."""
    all_uint8(trial.using(weight_type="QInt8"))
