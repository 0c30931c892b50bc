"""A per-channel QDQ model below opset 13 does not load: "Unrecognized attribute: axis".

Per-channel weights need DequantizeLinear's `axis`, which came with opset 13. Up to 1.20.0 the QDQ
quantizer refuses an older model and says why, which makes the trial `unsupported`. Later releases
have lost that check, and `update_opset_version` does not raise the opset for `per_channel`, so they
write an invalid model. No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, Unsupported, normal, save_graph

case = Case(url=None, reported_on=None, may_refuse=True)

NO_AXIS = Raises(
    "InvalidGraph",
    "Unrecognized attribute: axis for operator DequantizeLinear",
    means="Per-channel quantization in QDQ format needs opset 13, and the model's opset is older.",
)

IMAGE = normal(1, 3, 4, 4, seed=1)
# Seven-bit weights give the same sums with and without VNNI.
PER_CHANNEL = {**QDQ_UINT8, "weight_type": "QInt8", "per_channel": True, "reduce_range": True}


def save_conv(path: Path, opset: int) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, opset=opset, w=normal(2, 3, 1, 1))


@case.model()
def opset_11(path: Path) -> None:
    save_conv(path, 11)


@case.model()
def opset_13(path: Path) -> None:
    save_conv(path, 13)


@case.scenario(opset_11, symptom=NO_AXIS, control=opset_13)
def minimal(trial: Trial) -> None:
    """One Conv at opset 11, with per-channel int8 weights. The control is at opset 13."""
    with trial.unsupported_if("requires onnx opset version 13"):
        quantized = trial.quantize_static([IMAGE], **PER_CHANNEL)
    trial.assert_close(quantized)


@case.scenario(opset_11, symptom=NO_AXIS, control=opset_13)
def overrides(trial: Trial) -> None:
    """The same where `TensorQuantOverrides` asks for the axis, and not `per_channel`."""
    options = {**PER_CHANNEL, "per_channel": False}
    axis = {"TensorQuantOverrides": {"w": [{"axis": 0}]}}
    with trial.unsupported_if("requires onnx opset version 13"):
        quantized = trial.quantize_static([IMAGE], extra_options=axis, **options)
    if trial.weights(quantized)["w_scale"].size == 1:
        raise Unsupported("this release ignores an override's axis")
    trial.assert_close(quantized)


def convert_to_opset_13(source: str, target: str) -> None:
    import onnx
    from onnx import version_converter

    onnx.save(version_converter.convert_version(onnx.load(source), 13), target)


@case.workaround(minimal, code=convert_to_opset_13)
def workaround_opset_13(trial: Trial) -> None:
    """Convert the float model to opset 13 with `onnx.version_converter`, and quantize that."""
    with trial.unsupported_if("Input w is undefined"):  # old converters overlook initializers
        convert_to_opset_13(str(trial.model), "converted.onnx")
    trial.assert_close(trial.quantize_static([IMAGE], Path("converted.onnx"), **PER_CHANNEL))
