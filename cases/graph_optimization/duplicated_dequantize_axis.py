"""On loading, ORT copies a per-channel DequantizeLinear that has two users, and loses its `axis`.

ORT gives each user of a DequantizeLinear a copy of its own, whose name ends in "/duplicated". The
copy got none of the attributes, so its scales were applied along the default axis, 1. The model
itself is valid, and turning graph optimization off does not help.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/16188", reported_on="1.15.0")

AXIS_LOST = Raises(
    "RuntimeException",
    (
        "/duplicated' Status Message:...was false. scale must be 1D tensor with size",
        "/duplicated_token_...was false. scale must be 1D tensor with size",
    ),
    when='the name of the node in the message has "/duplicated" in it',
)

IMAGE = normal(1, 2, 4, 4, seed=1)
SCALES = np.array([1, 2, 3], np.float32)
EXPECTED = (IMAGE - abs(IMAGE)).sum(axis=1, keepdims=True) * SCALES.reshape(1, 3, 1, 1)


@case.model()
def shared_weights(path: Path) -> None:
    graph = """(float[1,2,4,4] x) => (float[1,3,4,4] y) {
        floats = DequantizeLinear<axis = 0>(w, scales, zeros)
        positive = Abs(x)
        first = Conv(x, floats)
        second = Conv(positive, floats)
        y = Sub(first, second)
    }"""
    channels = {"scales": SCALES, "zeros": np.zeros(3, np.int8)}
    save_graph(path, graph, channels, opset=13, w=np.ones((3, 2, 1, 1), np.int8))


@case.scenario(shared_weights, symptom=AXIS_LOST)
def minimal(trial: Trial) -> None:
    """Two Convs share weights that are dequantized along axis 0."""
    trial.assert_equal(trial.run(trial.model, IMAGE)[0], EXPECTED, within=1e-4)


def dequantize_for_each_user(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    makers = {n.output[0]: n for n in model.graph.node if n.op_type == "DequantizeLinear"}
    used = set()
    for place, node in reversed(list(enumerate(model.graph.node))):
        for index, name in enumerate(node.input):
            if name in makers and name in used:
                copy = onnx.NodeProto()
                copy.CopyFrom(makers[name])
                copy.name = copy.output[0] = node.input[index] = f"{name}_{place}_{index}"
                model.graph.node.insert(place, copy)
            used.add(name)
    onnx.save(model, target)


@case.workaround(minimal, code=dequantize_for_each_user)
def workaround_own_copies(trial: Trial) -> None:
    """Give each user of a shared DequantizeLinear its own copy of that node in the model."""
    dequantize_for_each_user(str(trial.model), "copied.onnx")
    trial.assert_equal(trial.run(Path("copied.onnx"), IMAGE)[0], EXPECTED, within=1e-4)
