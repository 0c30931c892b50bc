"""The module `matmul_4bits_quantizer` has been renamed to `matmul_nbits_quantizer`.

Its class `MatMul4BitsQuantizer` became `MatMulNBitsQuantizer` when it learned to write 8 bits too,
and no alias was left. Scripts, and older releases of Olive and onnxruntime-genai, still import the
old names. Releases that have the module under neither name are `unsupported`.
"""

from pathlib import Path
from typing import Any

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/pull/24472", reported_on="1.22.0", bug=False
)

OLD_NAME = Raises(
    ("ModuleNotFoundError", "ImportError"),
    (
        "No module named 'onnxruntime.quantization.matmul_4bits_quantizer'",
        "cannot import name 'matmul_4bits_quantizer' from 'onnxruntime.quantization'",
        "cannot import name 'MatMul4BitsQuantizer' from 'onnxruntime.quantization.matmul_nbits",
    ),
)

ROWS = normal(4, 32, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,32] x) => (float[4,8] y) { y = MatMul(x, w) }", w=normal(32, 8))


def quantize(trial: Trial, quantizer_class: Any) -> None:
    import onnx

    quantizer = quantizer_class(onnx.load(str(trial.model)), block_size=32, is_symmetric=False)
    quantizer.process()
    quantizer.model.save_model_to_file("quantized.onnx")
    trial.assert_close(Path("quantized.onnx"), ROWS, tolerance=0.2)


@case.scenario(matmul, symptom=OLD_NAME)
def minimal(trial: Trial) -> None:
    """Import the class from the old module, on a release that can quantize to 4 bits."""
    trial.quantize_nbits()
    from onnxruntime.quantization.matmul_4bits_quantizer import MatMul4BitsQuantizer

    quantize(trial, MatMul4BitsQuantizer)


@case.scenario(matmul, symptom=OLD_NAME)
def from_package(trial: Trial) -> None:
    """Import the old module from its package, which gives an ImportError."""
    trial.quantize_nbits()
    from onnxruntime.quantization import matmul_4bits_quantizer

    quantize(trial, matmul_4bits_quantizer.MatMul4BitsQuantizer)


@case.workaround(minimal)
def workaround_new_names(trial: Trial) -> None:
    """Write `from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer`."""
    module = "onnxruntime.quantization.matmul_nbits_quantizer"
    quantize(trial, trial.require(module, "MatMulNBitsQuantizer"))
