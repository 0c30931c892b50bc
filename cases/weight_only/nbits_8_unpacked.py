"""This ONNX Runtime has no 8-bit MatMulNBits kernel for the CPU and options, and its fallback takes
only 4 bits.

The quantizer writes 8-bit weights without complaint, and the model loads. The error comes at the
first run. The report is from Android.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/24769", reported_on="1.22.0")

ONLY_4_BITS = Raises(
    ("RuntimeException", "Fail"),
    ("Only 4b quantization is supported for unpacked compute", "ComputeBUnpacked...nbits_ == 4"),
    given="nbits",
)

ROWS = normal(4, 32, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,32] x) => (float[4,8] y) { y = MatMul(x, w) }", w=normal(32, 8))


def quantize(trial: Trial, bits: int) -> Path:
    module = "onnxruntime.quantization.matmul_nbits_quantizer"
    config = trial.require(module, "DefaultWeightOnlyQuantConfig")(block_size=32, bits=bits)
    return trial.quantize_nbits(algo_config=config)


@case.scenario(matmul, symptom=ONLY_4_BITS)
def minimal(trial: Trial) -> None:
    """One MatMul with 8-bit weights, and no `accuracy_level`."""
    trial.assert_close(quantize(trial, bits=8), ROWS)


@case.workaround(minimal)
def workaround_4_bits(trial: Trial) -> None:
    """Pass `bits=4` to `DefaultWeightOnlyQuantConfig`."""
    trial.assert_close(quantize(trial, bits=4), ROWS, tolerance=0.2)
