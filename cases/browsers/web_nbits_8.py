"""8-bit MatMulNBits fails on WebGPU with onnxruntime-web's default import.

The default import claims every MatMulNBits for WebGPU, and its kernel has no 8-bit form. So the
session is made, and its first run fails. The `onnxruntime-web/webgpu` import has that form.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.31.1", runtime="chromium")

NO_8_BITS = Raises("Error", "Only 2b and 4b quantization is supported for MatMulNBits op")

ROWS = normal(4, 32, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,32] x) => (float[4,8] y) { y = MatMul(x, w) }", w=normal(32, 8))


def four_bits(trial: Trial) -> None:
    trial.assert_close(trial.quantize_nbits(block_size=32), ROWS, tolerance=0.2)


@case.scenario(matmul, symptom=NO_8_BITS, control=four_bits)
def minimal(trial: Trial) -> None:
    """One MatMul with 8-bit blocks. The control has 4-bit ones."""
    trial.assert_close(trial.quantize_nbits(bits=8, block_size=32), ROWS)


@case.workaround(minimal)
def workaround_four_bits(trial: Trial) -> None:
    """Give `MatMulNBitsQuantizer` `bits=4`."""
    four_bits(trial)
