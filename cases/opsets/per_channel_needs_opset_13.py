"""Per-channel quantization in QDQ format needs opset 13, and the model's opset is older.

Per-channel weights need DequantizeLinear's `axis`, which came with opset 13. The quantizer does not
convert the model, and refuses it. Later releases have lost this check, and write an invalid model:
see `per_channel_old_opset`. No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

REFUSED = Raises("ValueError", "Per-Channel support with QDQ format requires onnx opset version 13")

IMAGE = normal(1, 3, 4, 4, seed=1)
# Seven-bit weights give the same sums with and without VNNI.
PER_CHANNEL = {**QDQ_UINT8, "weight_type": "QInt8", "per_channel": True, "reduce_range": True}


@case.model()
def opset_11(path: Path) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, w=normal(2, 3, 1, 1))


@case.scenario(opset_11, symptom=REFUSED)
def minimal(trial: Trial) -> None:
    """One Conv at opset 11, with per-channel int8 weights."""
    trial.assert_close(trial.quantize_static([IMAGE], **PER_CHANNEL))


def convert_to_opset_13(source: str, target: str) -> None:
    import onnx
    from onnx import version_converter

    model = onnx.load(source)
    inputs = model.graph.input
    count, names = len(inputs), {value.name for value in inputs}
    for tensor in model.graph.initializer:  # old converters see only weights that are inputs too
        if tensor.name not in names:
            info = onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            inputs.append(info)
    model = version_converter.convert_version(model, 13)
    del model.graph.input[count:]
    onnx.save(model, target)


@case.workaround(minimal, code=convert_to_opset_13)
def workaround_opset_13(trial: Trial) -> None:
    """Convert the float model to opset 13 with `onnx.version_converter`, and quantize that."""
    trial.require("onnxruntime.quantization", "QuantFormat")  # onnx is too old without it
    convert_to_opset_13(str(trial.model), "converted.onnx")
    trial.assert_close(trial.quantize_static([IMAGE], Path("converted.onnx"), **PER_CHANNEL))
