"""The quantizer dequantizes one of the model's inputs under the name that the input already has.

It makes an integer copy of an input that feeds a MatMul. If the input is also needed in float, it
converts that copy back, although the original is still there. A decoder that is given its past keys
and values, as T5's is, has such inputs.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/Ki6an/fastT5/issues/15", reported_on=None)

DEFINED_TWICE = Raises(
    "Fail",
    "Duplicate definition of name",
    unless="Duplicate definition of name (x)",  # shared_tensor_dequantize has that input
    given="dynamic",
    when="the float model loads, and the name in the message is one of its inputs",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def shared_input(path: Path) -> None:
    graph = """(float[4,8] past) => (float[4,4] y, float[4,8] present) {
        y = MatMul(past, w)
        present = Identity(past)
    }"""
    save_graph(path, graph, w=normal(8, 4))


@case.scenario(shared_input, symptom=DEFINED_TWICE)
def minimal(trial: Trial) -> None:
    """One input feeds a MatMul, and is also passed on to an output."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


def drop_second_definitions(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    nodes = model.graph.node
    inputs = {each.name for each in model.graph.input}
    for node in list(nodes):
        if node.op_type == "DequantizeLinear" and node.output[0] in inputs:
            nodes.remove(node)
    onnx.save(model, target)


@case.workaround(minimal, code=drop_second_definitions)
def workaround_drop_nodes(trial: Trial) -> None:
    """Remove the extra nodes from the quantized model with `drop_second_definitions`."""
    drop_second_definitions(str(trial.quantize_dynamic(weight_type="QUInt8")), "mended.onnx")
    trial.assert_close(Path("mended.onnx"), ROWS)
