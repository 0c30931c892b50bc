"""`quantize_dynamic` and `quantize_static` return None, and that None was passed to `onnx.save`.

Both write the quantized model to the path that is their second argument. Examples often assign the
result to a variable all the same, which suggests that it is a model that still has to be saved.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/15622", reported_on="1.14.1", bug=False
)

NOTHING_TO_SAVE = Raises(
    "AttributeError",
    "'NoneType' object has no attribute 'graph'",
    via="write_external_data_tensors",
    when="`onnx.save` is given what `quantize_dynamic` or `quantize_static` returned",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NOTHING_TO_SAVE)
def minimal(trial: Trial) -> None:
    """Save what `quantize_dynamic` returns."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    result = quantize_dynamic(str(trial.model), "quantized.onnx", weight_type=QuantType.QUInt8)
    onnx.save(result, "saved.onnx")
    trial.assert_close(Path("saved.onnx"), ROWS)


@case.workaround(minimal)
def workaround_use_the_file(trial: Trial) -> None:
    """Delete the call to `onnx.save`, and use the file that the quantizer has already written."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
