"""The call is to the old `quantize(model, quantization_mode=...)`, which has been removed.

That function took a loaded model and returned the quantized one. Early tutorials and old releases
of transformers still call it. Once it was gone, the name `quantize` stood for the module that had
held it, and later for a new function that takes two paths and a configuration.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/huggingface/transformers/issues/18614", reported_on="1.12.1", bug=False
)

WHEN = "the failing line calls the `quantize` that it imported from `onnxruntime.quantization`"
A_MODULE = Raises("TypeError", "'module' object is not callable", inside="quantize", when=WHEN)
OLD_ARGUMENT = Raises(
    "TypeError",
    (
        "quantize() got an unexpected keyword argument 'quantization_mode'",
        "quantize() got an unexpected keyword argument 'model'",
    ),
    when=WHEN,
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def quantize(source: str, target: str) -> None:
    """Make the call that transformers made in its function of this name."""
    import onnx
    from onnxruntime.quantization import QuantizationMode, quantize

    onnx.save(quantize(onnx.load(source), quantization_mode=QuantizationMode.IntegerOps), target)


@case.scenario(matmul, symptom=A_MODULE | OLD_ARGUMENT)
def minimal(trial: Trial) -> None:
    """Pass `quantize` a loaded model and a `quantization_mode`."""
    quantize(str(trial.model), "quantized.onnx")
    trial.assert_close(Path("quantized.onnx"), ROWS)


@case.workaround(minimal)
def workaround_quantize_dynamic(trial: Trial) -> None:
    """Call `quantize_dynamic("model.onnx", "quantized.onnx", weight_type=QuantType.QUInt8)`
    instead, which reads and writes the files itself.
    """
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
