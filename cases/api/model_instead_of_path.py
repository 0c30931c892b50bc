"""The quantizer was given a loaded `ModelProto`, but in this release it takes only a path.

`quantize_dynamic` and `quantize_static` hand their first argument to `pathlib.Path` or `open`,
which refuse a model. Later releases take either. No report found.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

NOT_A_PATH = Raises(
    "TypeError", "os.PathLike object...ModelProto", via=("quantize_dynamic", "quantize_static")
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NOT_A_PATH)
def minimal(trial: Trial) -> None:
    """Pass the result of `onnx.load` to `quantize_dynamic`."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantized = trial.model.with_name("quantized.onnx")
    quantize_dynamic(onnx.load(str(trial.model)), str(quantized), weight_type=QuantType.QUInt8)
    trial.assert_close(quantized, ROWS)


@case.workaround(minimal)
def workaround_path(trial: Trial) -> None:
    """Save the model with `onnx.save(model, "model.onnx")`, and pass that path instead."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
