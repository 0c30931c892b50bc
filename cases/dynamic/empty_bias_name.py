"""Dynamic quantization of a Conv or a Gemm whose bias is an empty name gives an invalid model.

ONNX lets a node leave an optional input out, or give it an empty name. `ConvInteger.quantize` and
`replace_gemm_with_matmul` only count the inputs. With three, they write nodes that add the bias,
and those read a tensor that has no name.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NAMELESS_BIAS = Raises(
    "InvalidGraph",
    (
        "Node ()'s input 0 is marked single but has an empty string",
        "_Add)'s input 1 is marked single but has an empty string",
    ),
    when="a Conv or a Gemm of the float model has an empty name as its third input",
)

IMAGE, ROWS = normal(1, 3, 4, 4, seed=1), normal(4, 8, seed=1)


def drop_empty_inputs(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    for node in model.graph.node:
        while node.input and not node.input[-1]:
            node.input.pop()
    onnx.save(model, target)


def add_empty_input(path: Path) -> None:
    import onnx

    model = onnx.load(str(path))
    model.graph.node[0].input.append("")
    onnx.save(model, str(path))


@case.model()
def two_inputs(path: Path) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, w=normal(2, 3, 1, 1))


@case.model()
def conv(path: Path) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, w=normal(2, 3, 1, 1))
    add_empty_input(path)


@case.model()
def dense(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = Gemm(x, w) }", w=normal(8, 4))
    add_empty_input(path)


@case.scenario(conv, symptom=NAMELESS_BIAS, control=two_inputs)
def minimal(trial: Trial) -> None:
    """One Conv with an empty third input. The control's has two inputs."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), IMAGE)


@case.scenario(dense, symptom=NAMELESS_BIAS)
def gemm(trial: Trial) -> None:
    """One Gemm with an empty third input."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.workaround(minimal, code=drop_empty_inputs)
def workaround_drop_empty_inputs(trial: Trial) -> None:
    """Remove the empty names with `drop_empty_inputs` before you quantize the model."""
    drop_empty_inputs(str(trial.model), "tidy.onnx")
    trial.assert_close(trial.quantize_dynamic(Path("tidy.onnx"), weight_type="QUInt8"), IMAGE)
