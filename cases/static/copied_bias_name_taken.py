"""The quantizer copies a bias that two nodes share, and gives the copy another tensor's name.

It names the copy by adding a number, so that `b` becomes `b0`, and checks that only against the
other initializers. If a node's output is called `b0` already, it takes the copy for that tensor.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/24705", reported_on="1.22.0")

NAME_TAKEN = Raises(
    "Fail",
    "Op (Conv) [ShapeInferenceError] Input tensor must have at least ... dimensions",
    given=("static", "quant_format=QDQ"),
    when="the float model loads, and the node's input is named like a shared bias plus a number",
)

IMAGE = normal(1, 2, 4, 4, seed=1)


@case.model()
def name_taken(path: Path) -> None:
    """The bias is zero, since releases that do not copy it give it the wrong scale for one Conv."""
    graph = """(float[1,2,4,4] x) => (float[1,2,4,4] y) {
        b0 = Conv(x, v, b)
        y = Conv(b0, w, b)
    }"""
    weights = {"v": normal(2, 2, 1, 1), "w": normal(2, 2, 1, 1, seed=2)}
    save_graph(path, graph, weights, b=np.zeros(2, np.float32))


@case.scenario(name_taken, symptom=NAME_TAKEN)
def minimal(trial: Trial) -> None:
    """Two Convs share the bias `b`, and the tensor between them is `b0`."""
    trial.assert_close(trial.quantize_static([IMAGE], **QDQ_UINT8))


def copy_shared_biases(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    stored, seen = {tensor.name: tensor for tensor in model.graph.initializer}, set()
    for node in model.graph.node:
        if node.op_type in ("Conv", "ConvTranspose", "Gemm") and len(node.input) > 2:
            bias = node.input[2]
            if bias in seen and bias in stored:
                copy = model.graph.initializer.add()
                copy.CopyFrom(stored[bias])
                copy.name = node.input[2] = f"{bias}_of_{node.output[0]}"
            seen.add(bias)
    onnx.save(model, target)


@case.workaround(minimal, code=copy_shared_biases)
def workaround_own_bias(trial: Trial) -> None:
    """Give each node its own copy of a shared bias before quantizing."""
    copy_shared_biases(str(trial.model), "copied.onnx")
    trial.assert_close(trial.quantize_static([IMAGE], Path("copied.onnx"), **QDQ_UINT8))
