"""A Conv with 16-bit weights and 8-bit activations is wrong on QNN.

`TensorQuantOverrides` can give one weight more bits than its input has. The provider takes such a
node, and nothing raises.
"""

from pathlib import Path

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

WRONG = WrongNumbers(
    "the product with 16-bit weights is off",
    judged="a kernel is at fault in Conv",
    given="TensorQuantOverrides",
)


@case.model()
def depthwise(path: Path) -> None:
    graph = """(float[2,5,3,1] x) => (float[2,5,2,1] y) {
        y = Conv<group=5, pads=[0,1,0,1], strides=[2,2]>(x, w)
    }"""
    save_graph(path, graph, opset=21, w=normal(5, 1, 1, 2))


def eight_bits(trial: Trial) -> None:
    quantized = trial.quantize_static(
        [normal(2, 5, 3, 1)],
        quant_format="QDQ",
        activation_type="QInt8",
        weight_type="QInt8",
        reduce_range=True,
    )
    trial.assert_close(quantized, symptom=WRONG)


@case.scenario(depthwise, symptom=WRONG, control=eight_bits)
def minimal(trial: Trial) -> None:
    """A depthwise Conv of int8 by uint16. The control's weights are int8."""
    types = trial.require("onnxruntime.quantization", "QuantType")
    overrides = {"w": [{"quant_type": types.QUInt16}]}
    eight_bits(trial.using(extra_options={"TensorQuantOverrides": overrides}))
