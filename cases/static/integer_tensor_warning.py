"""This warning is harmless: the quantizer met a tensor that is not float, and left it as it is.

"Inference failed" speaks of type inference, not of running the model, and the type that follows
shows that it did not fail: `elem_type: 7` is int64. Exporters compute paddings and indices with
such tensors, and the quantizer looks at them because it can quantize a Transpose.
"""

from pathlib import Path

from quantrepro import Case, Trial, Warns, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/19997", reported_on="1.17.1", bug=False
)

NOT_FLOAT = Warns(
    "Inference failed or unsupported type to quantize for tensor",
    when="the type that follows is an integer or a boolean, such as `elem_type: 7`",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def transposed_indices(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,4] y, int64[1,4] row) {
        y = MatMul(x, w)
        column = ArgMax<axis=1>(x)
        row = Transpose(column)
    }"""
    save_graph(path, graph, w=normal(8, 4))


@case.scenario(transposed_indices, symptom=NOT_FLOAT)
def minimal(trial: Trial) -> None:
    """A MatMul, and beside it a Transpose of int64 indices."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.workaround(minimal)
def workaround_name_operators(trial: Trial) -> None:
    """Ignore it, or pass `op_types_to_quantize=["MatMul", "Conv", "Gather", "Attention"]`."""
    operators = ["MatMul", "Conv", "Gather", "Attention"]
    quantized = trial.quantize_dynamic(weight_type="QUInt8", op_types_to_quantize=operators)
    trial.assert_close(quantized, ROWS)
