"""The argument `input_qType` of `ONNXQuantizer` has been renamed to `activation_qType`.

optimum and transformers build that inner class themselves, as optimum does `QDQQuantizer`, whose
argument was renamed with it. So each of their releases from that time works with one name only.
"""

from inspect import signature
from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/huggingface/optimum/pull/430", reported_on="1.13.1", bug=False)

OLD_NAME = Raises("TypeError", "__init__() got an unexpected keyword argument 'input_qType'")

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def quantize(trial: Trial, name: str) -> None:
    import onnx
    from onnxruntime.quantization import QuantizationMode, QuantType
    from onnxruntime.quantization.onnx_quantizer import ONNXQuantizer

    known = signature(ONNXQuantizer).parameters
    ranges = "tensors_range" if "tensors_range" in known else "quantization_params"
    quantizer = ONNXQuantizer(
        model=onnx.load(str(trial.model)),
        per_channel=False,
        reduce_range=False,
        mode=QuantizationMode.IntegerOps,
        static=False,
        weight_qType=QuantType.QUInt8,
        nodes_to_quantize=[],
        nodes_to_exclude=[],
        op_types_to_quantize=["MatMul"],
        **{name: QuantType.QUInt8, ranges: None},
    )
    with trial.unsupported_if("unsupported quantization data type"):  # it takes no QuantType yet
        onnx.save(quantizer.quantize_model(), "quantized.onnx")
    trial.assert_close(Path("quantized.onnx"), ROWS)


@case.scenario(matmul, symptom=OLD_NAME)
def minimal(trial: Trial) -> None:
    """Build an `ONNXQuantizer` with `input_qType`."""
    quantize(trial, "input_qType")


@case.workaround(minimal)
def workaround_new_name(trial: Trial) -> None:
    """Write `activation_qType=` for `input_qType=` in the call that fails."""
    with trial.unsupported_if("unexpected keyword argument 'activation_qType'"):
        quantize(trial, "activation_qType")
