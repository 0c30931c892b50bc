"""This ONNX Runtime is older than the pre-processing step that the documentation describes.

`quant_pre_process` and its modules `shape_inference` and `preprocess` came together. The step is
optional, and the releases that lack it quantize a model without it.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/13201", reported_on="1.12.1", bug=False
)

NOT_YET = Raises(
    ("ModuleNotFoundError", "ImportError", "AttributeError"),
    (
        "No module named 'onnxruntime.quantization.shape_inference'",
        "No module named 'onnxruntime.quantization.preprocess'",
        # As `python -m` words it.
        "No module named onnxruntime.quantization.shape_inference",
        "No module named onnxruntime.quantization.preprocess",
        "cannot import name 'quant_pre_process' from 'onnxruntime.quantization'",
        "cannot import name 'shape_inference' from 'onnxruntime.quantization'",
        "cannot import name 'preprocess' from 'onnxruntime.quantization'",
        "cannot import name 'preprocess' from onnxruntime.quantization",
        "module 'onnxruntime.quantization' has no attribute 'quant_pre_process'",
        "module 'onnxruntime.quantization' has no attribute 'shape_inference'",
    ),
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NOT_YET)
def minimal(trial: Trial) -> None:
    """Import `quant_pre_process`, call it, and quantize its result."""
    from onnxruntime.quantization.shape_inference import quant_pre_process

    quant_pre_process(str(trial.model), "prepared.onnx")
    trial.assert_close(trial.quantize_dynamic(Path("prepared.onnx"), weight_type="QUInt8"), ROWS)


@case.workaround(minimal)
def workaround_skip_step(trial: Trial) -> None:
    """Leave out the pre-processing step, and pass the original model to the quantizer."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
