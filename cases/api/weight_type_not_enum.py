"""The quantizer was given a weight type that is not a member of `QuantType`, such as `True`.

`transformers.convert_graph_to_onnx.quantize` passes `weight_qType=True` to `ONNXQuantizer`. Old
releases took anything but `QuantType.QInt8` to mean uint8. Newer ones read the value as one of
ONNX's element types, and refuse it, as they do a string such as "QInt8".
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/huggingface/transformers/pull/28642", reported_on="1.16.3", bug=False
)

UNEXPECTED = Raises(
    "ValueError",
    tuple(
        f"Unexpected value for {name}={value}"
        for name in ("qType", "quant_type")
        for value in ("True", "False", "QInt8", "QUInt8", "int8", "uint8")
    ),
)
NO_ELEMENT_TYPE = Raises(
    "AttributeError", "'bool' object has no attribute 'tensor_type'", inside="__init__"
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=UNEXPECTED | NO_ELEMENT_TYPE)
def minimal(trial: Trial) -> None:
    """Build an `ONNXQuantizer` with True and False for its types, as transformers does."""
    import onnx
    from onnxruntime.quantization import QuantizationMode
    from onnxruntime.quantization.onnx_quantizer import ONNXQuantizer

    model, mode = onnx.load(str(trial.model)), QuantizationMode.IntegerOps
    quantizer = ONNXQuantizer(
        model, False, False, mode, False, True, False, None, [], [], ["MatMul"]
    )
    with trial.unsupported_if("unsupported quantization data type"):  # it takes no QuantType yet
        onnx.save(quantizer.quantize_model(), "quantized.onnx")
    trial.assert_close(Path("quantized.onnx"), ROWS)


@case.workaround(minimal)
def workaround_quant_type(trial: Trial) -> None:
    """Call `quantize_dynamic(source, target, weight_type=QuantType.QUInt8)`, importing both names
    from `onnxruntime.quantization`.
    """
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
