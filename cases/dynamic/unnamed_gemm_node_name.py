"""The model's Gemm nodes have no names, and the quantizer gives all their replacements one name.

ONNX lets a node go without a name. Dynamic quantization rewrites a Gemm as a MatMul and an Add, and
named those by adding a suffix to the Gemm's name, even to an empty one.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/7105", reported_on="1.7.0")

SAME_NAME = Raises("Fail", "This is an invalid model. Error: two nodes ... (_MatMul_quant)")

ROWS = normal(4, 8, seed=1)


@case.model()
def unnamed(path: Path) -> None:
    import onnx

    graph = """(float[4,8] x) => (float[4,4] y) {
        hidden = Gemm(x, v, a)
        y = Gemm(hidden, w, b)
    }"""
    save_graph(path, graph, v=normal(8, 8), a=normal(8), w=normal(8, 4, seed=2), b=normal(4))
    model = onnx.load(path)
    for node in model.graph.node:
        node.ClearField("name")
    onnx.save(model, path)


@case.scenario(unnamed, symptom=SAME_NAME)
def minimal(trial: Trial) -> None:
    """Two Gemms without names."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


def name_nodes(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    for number, node in enumerate(model.graph.node):
        node.name = node.name or f"unnamed_{node.op_type}_{number}"
    onnx.save(model, target)


@case.workaround(minimal, code=name_nodes)
def workaround_name_nodes(trial: Trial) -> None:
    """Give every node a name with `name_nodes` before you call `quantize_dynamic`."""
    name_nodes(str(trial.model), "named.onnx")
    trial.assert_close(trial.quantize_dynamic(Path("named.onnx"), weight_type="QUInt8"), ROWS)
