"""A QDQ model gives garbage on WebGPU with onnxruntime-web's default import, and nothing raises.

The default import has WebGPU kernels of its own, written in JavaScript. Its DequantizeLinear with
one scale reads the same four bytes for several groups of outputs. It also subtracts the zero point
without a sign, so that a level below it becomes about 2147483648. Every product in a QDQ model has
such a node before it. The `onnxruntime-web/webgpu` import has other kernels, which get it right.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/32578",
    reported_on="1.31.1",
    runtime="chromium",
)

GARBAGE = WrongNumbers(
    "DequantizeLinear with one scale gives garbage",
    judged=tuple(f"a kernel is at fault in {node}" for node in ("DequantizeLinear", "If", "Loop")),
    given=("near DequantizeLinear", "no block_size", "no many scales"),
)

ROWS = normal(4, 32, seed=1)


@case.model()
def unsigned(path: Path) -> None:
    graph = "(uint8[16] x) => (float[16] y) { y = DequantizeLinear(x, scale, zero) }"
    save_graph(path, graph, scale=np.float32(0.5), zero=np.uint8(128))


@case.model()
def signed(path: Path) -> None:
    graph = "(int8[32] x) => (float[32] y) { y = DequantizeLinear(x, scale, zero) }"
    save_graph(path, graph, scale=np.float32(0.5), zero=np.int8(0))


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,32] x) => (float[4,8] y) { y = MatMul(x, w) }", w=normal(32, 8))


@case.scenario(unsigned, symptom=GARBAGE)
def minimal(trial: Trial) -> None:
    """One DequantizeLinear, of uint8 levels on both sides of the zero point."""
    levels = np.arange(0, 256, 16, dtype=np.uint8)
    trial.assert_equal(trial.run(trial.model, levels)[0], (levels - 128.0) / 2, symptom=GARBAGE)


@case.scenario(signed, symptom=GARBAGE)
def repeated_levels(trial: Trial) -> None:
    """With int8 levels and no zero point to subtract, the outputs repeat."""
    levels = np.arange(32, dtype=np.int8)
    trial.assert_equal(trial.run(trial.model, levels)[0], levels / 2, symptom=GARBAGE)


@case.scenario(matmul, symptom=GARBAGE)
def quantized_matmul(trial: Trial) -> None:
    """A MatMul after `quantize_static`, in the QDQ format."""
    trial.assert_close(trial.quantize_static([ROWS], **QDQ_UINT8), symptom=GARBAGE)


@case.workaround(quantized_matmul)
def workaround_weights_only(trial: Trial) -> None:
    """Quantize only the weights, with `MatMulNBitsQuantizer`, which writes no such node."""
    trial.assert_close(trial.quantize_nbits(block_size=32), ROWS, tolerance=0.2)
