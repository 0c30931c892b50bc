"""The quantizer takes a weight that only the body of a Loop or a Scan reads for unused, and
removes it.

The body then reads a name that nothing defines. Loading fails with a message about the order of the
nodes, although no order would help. Recurrent layers from TensorFlow have such bodies.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/7300", reported_on="1.7.0")

WEIGHT_LOST = Raises(
    "InvalidGraph",
    (
        "Error in Node:...Scan... : Nodes in a graph must be topologically sorted",
        "Error in Node:...Loop... : Nodes in a graph must be topologically sorted",
    ),
    when="the input in the message is a weight of the main graph, and the float model loads",
)

STEPS = normal(3, 4, 8, seed=1)


@case.model()
def scan(path: Path) -> None:
    graph = """(float[3,4,8] x) => (float[3,4,8] y) {
        hidden = MatMul(x, w)
        y = Scan<
            num_scan_inputs = 1,
            body = body (float[4,8] step) => (float[4,8] sum) { sum = Add(step, bias) }
        >(hidden)
    }"""
    save_graph(path, graph, w=normal(8, 8), bias=normal(8, seed=2))


@case.scenario(scan, symptom=WEIGHT_LOST)
def minimal(trial: Trial) -> None:
    """A MatMul, then a Scan that adds a bias from the main graph."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), STEPS)


def restore_weights(float_model: str, quantized: str, target: str) -> None:
    import onnx

    model = onnx.load(quantized)
    nodes = list(model.graph.node)
    for node in nodes:  # grows by the nodes of each subgraph
        nodes.extend(inner for attribute in node.attribute for inner in attribute.g.node)
    read = {name for node in nodes for name in node.input}
    lost = read - {tensor.name for tensor in model.graph.initializer}
    lost -= {name for node in nodes for name in node.output}
    weights = onnx.load(float_model).graph.initializer
    model.graph.initializer.extend(tensor for tensor in weights if tensor.name in lost)
    onnx.save(model, target)


@case.workaround(minimal, code=restore_weights)
def workaround_restore_weights(trial: Trial) -> None:
    """Copy the lost weights from the float model into the quantized one."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8")
    restore_weights(str(trial.model), str(quantized), "restored.onnx")
    trial.assert_close(Path("restored.onnx"), STEPS)
