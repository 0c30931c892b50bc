"""Two Convs share a bias, but static quantization gives a bias only one scale.

An exporter writes such a model when one layer is applied to several inputs, as in a Siamese network
or a detector's head. A bias's scale must follow from its Conv's input and weights. The oldest
releases stop at an assertion when they meet the bias again. Later ones reuse the first Conv's
result, and the second Conv adds a bias of the wrong size.
"""

from pathlib import Path
from typing import Any, Dict

from quantrepro import Case, Raises, Trial, WrongNumbers, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/7507", reported_on="1.7.0")

SEEN_BEFORE = Raises(
    "AssertionError",
    inside=("quantize_bias_static", "quantize_bias"),
    given="static",
    when="two Convs share a bias",
)
WRONG_SIZE = WrongNumbers("a bias that two Convs share has the wrong size in the second")

IMAGE = normal(1, 2, 8, 8, seed=1)
UINT8: Dict[str, Any] = {
    "quant_format": "QOperator",
    "activation_type": "QUInt8",
    "weight_type": "QUInt8",
}


def copy_biases(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    seen = set()
    for index, node in enumerate(model.graph.node):
        if node.op_type == "Conv" and len(node.input) == 3 and node.input[2] in stored:
            if node.input[2] in seen:
                bias = model.graph.initializer.add()
                bias.CopyFrom(stored[node.input[2]])
                bias.name = node.input[2] = f"{bias.name}_copy_{index}"
            seen.add(node.input[2])
    onnx.save(model, target)


@case.model()
def shared(path: Path) -> None:
    graph = """(float[1,2,8,8] x) => (float[1,2,8,8] y) {
        hidden = Conv(x, w, b)
        y = Conv(hidden, v, b)
    }"""
    save_graph(path, graph, w=normal(2, 2, 1, 1), v=normal(2, 2, 1, 1, seed=2), b=normal(2))


@case.scenario(shared, symptom=SEEN_BEFORE | WRONG_SIZE)
def minimal(trial: Trial) -> None:
    """Two Convs with one bias, in QOperator format."""
    trial.assert_close(trial.quantize_static([IMAGE], **UINT8), symptom=WRONG_SIZE)


@case.workaround(minimal, code=copy_biases)
def workaround_own_bias(trial: Trial) -> None:
    """Give each Conv its own bias with `copy_biases`, and quantize that model."""
    copy_biases(str(trial.model), "copied.onnx")
    trial.assert_close(trial.quantize_static([IMAGE], Path("copied.onnx"), **UINT8))
