"""Two Convs share a bias, and dynamic quantization gives the nodes that it adds for each one name.

The quantizer scaled a Conv's bias at run time, with nodes that it named after the bias alone. A
second Conv with the same bias got the same names, and the model did not load. Detectors that apply
one head to several feature maps have such Convs.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/8811", reported_on="1.8.1")

SAME_NAME = Raises("Fail", "two nodes with same node name (..._scale_node)", given="dynamic")

IMAGE = normal(1, 3, 4, 4, seed=1)


@case.model()
def shared_bias(path: Path) -> None:
    graph = """(float[1,3,4,4] x) => (float[1,2,4,4] y) {
        negated = Neg(x)
        positive = Abs(x)
        first = Conv(negated, v, bias)
        second = Conv(positive, w, bias)
        y = Sub(first, second)
    }"""
    save_graph(path, graph, v=normal(2, 3, 1, 1), w=normal(2, 3, 1, 1, seed=2), bias=normal(2))


@case.scenario(shared_bias, symptom=SAME_NAME)
def minimal(trial: Trial) -> None:
    """Two Convs with different inputs and weights, and one bias."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), IMAGE)


def copy_shared_biases(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for number, node in enumerate(model.graph.node):
        if node.op_type == "Conv" and len(node.input) > 2 and node.input[2] in weights:
            bias = model.graph.initializer.add()
            bias.CopyFrom(weights[node.input[2]])
            bias.name = node.input[2] = f"{bias.name}_{number}"
    onnx.save(model, target)


@case.workaround(minimal, code=copy_shared_biases)
def workaround_own_bias(trial: Trial) -> None:
    """Give each Conv its own copy of the bias before you call `quantize_dynamic`."""
    copy_shared_biases(str(trial.model), "copied.onnx")
    trial.assert_close(trial.quantize_dynamic(Path("copied.onnx"), weight_type="QUInt8"), IMAGE)
