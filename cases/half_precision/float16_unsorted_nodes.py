"""The float16 converter put its Cast nodes at the end of the graph, which onnx's checker refuses.

ONNX requires each node to come after those that feed it. `convert_float_to_float16` appends the
Casts for float32 inputs and for operators that stay in float32. ORT sorts the nodes itself and runs
the model, but `onnx.checker.check_model` and other strict readers refuse it.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxconverter-common/issues/261", reported_on=None)

UNSORTED = Raises(
    "ValidationError",
    (
        "topologically sorted, however input 'graph_input_cast_",
        "topologically sorted, however input '..._input_cast_...' of node",
        "topologically sorted, however input '..._cast_to_fp32' of node",
    ),
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def check_and_run(trial: Trial, model: Path) -> None:
    import onnx

    onnx.checker.check_model(str(model))
    trial.assert_close(model, ROWS)


@case.scenario(matmul, symptom=UNSORTED)
def minimal(trial: Trial) -> None:
    """Convert one MatMul with `keep_io_types=True`, and check the result."""
    check_and_run(trial, trial.convert_float16(keep_io_types=True))


def sort_nodes(source: str, target: str) -> None:
    import onnx
    from onnxruntime.quantization.onnx_model import ONNXModel

    model = ONNXModel(onnx.load(source))
    model.topological_sort()
    onnx.save(model.model, target)


@case.workaround(minimal, code=sort_nodes)
def workaround_sort(trial: Trial) -> None:
    """Sort the converted model's nodes with `ONNXModel.topological_sort` before you check it."""
    sort_nodes(str(trial.convert_float16(keep_io_types=True)), "sorted.onnx")
    check_and_run(trial, Path("sorted.onnx"))
