"""A dynamically quantized Conv does not load: "Could not find an implementation for ConvInteger".

The quantizer writes a ConvInteger with int8 weights, for which the CPU provider had no kernel. That
became everyone's problem when int8 became the default `weight_type`.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/15888", reported_on="1.11.0")

# Old releases say "implementation for the node Conv_0_quant:ConvInteger(10)".
NO_KERNEL = Raises(
    "NotImplemented",
    ("implementation for ConvInteger", "the node ...:ConvInteger(10)", "the node ConvInteger(10)"),
    means="Dynamic quantization gave a Conv int8 weights, and ONNX Runtime's ConvInteger on the "
    "CPU takes only uint8 ones.",
)

IMAGE = normal(1, 1, 4, 4, seed=1)


@case.model()
def conv(path: Path) -> None:
    """One weight for each output, so that there is no sum to saturate without VNNI."""
    graph = "(float[1,1,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, w=normal(2, 1, 1, 1))


def uint8_weights(trial: Trial) -> None:
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), IMAGE)


@case.scenario(conv, symptom=NO_KERNEL, control=uint8_weights)
def minimal(trial: Trial) -> None:
    """One Conv, with default arguments. The control asks for uint8 weights."""
    trial.assert_close(trial.quantize_dynamic(), IMAGE)


@case.scenario(conv, symptom=NO_KERNEL)
def int8_weights(trial: Trial) -> None:
    """The same with `weight_type=QInt8`."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QInt8"), IMAGE)


@case.workaround(minimal)
def workaround_uint8(trial: Trial) -> None:
    """Pass `weight_type=QuantType.QUInt8` to `quantize_dynamic`."""
    uint8_weights(trial)
