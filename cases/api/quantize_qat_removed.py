"""The function `quantize_qat` has been removed from ONNX Runtime's quantizer.

It took the scales that quantization-aware training had left in a model, and turned the operators
between them into integer ones. Given an ordinary float model, as many scripts did, it quantized
that dynamically, which is what `quantize_dynamic` does.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

REMOVED = Raises(
    ("ImportError", "AttributeError"),
    (
        "cannot import name 'quantize_qat' from 'onnxruntime.quantization",
        "module 'onnxruntime.quantization' has no attribute 'quantize_qat'",
    ),
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=REMOVED)
def minimal(trial: Trial) -> None:
    """Import `quantize_qat`, and call it on a float model."""
    from onnxruntime.quantization import QuantType, quantize_qat

    quantize_qat(str(trial.model), "quantized.onnx", weight_type=QuantType.QUInt8)
    trial.assert_close(Path("quantized.onnx"), ROWS)


@case.workaround(minimal)
def workaround_quantize_dynamic(trial: Trial) -> None:
    """Delete `quantize_qat` from the import, and quantize a float model with
    `quantize_dynamic(source, target, weight_type=QuantType.QUInt8)`.
    """
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
