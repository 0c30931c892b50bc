"""`quantize_dynamic` quantizes a Gemm that is in `nodes_to_exclude`.

`ONNXModel.replace_gemm_with_matmul` first splits each plain Gemm into a MatMul and an Add, and
appends `_MatMul` to the name. `should_quantize_node` then looks for that name in the list, which
holds the Gemm's.
"""

from pathlib import Path

from quantrepro import Case, IgnoresOption, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/19503", reported_on="1.16.3")

NOT_EXCLUDED = IgnoresOption("nodes_to_exclude", "a Gemm is quantized all the same")


@case.model()
def matmul_gemm(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,4] y) {
        [dense_MatMul] hidden = MatMul(x, first)
        y = Gemm(hidden, second, bias)
    }"""
    save_graph(path, graph, first=normal(8, 8), second=normal(8, 4, seed=1), bias=normal(4, seed=2))


def exclude(trial: Trial, *names: str) -> None:
    quantized = trial.quantize_dynamic(weight_type="QUInt8", nodes_to_exclude=list(names))
    trial.assert_honours(quantized, "nodes_to_exclude")
    trial.assert_close(quantized, normal(4, 8, seed=3))


def exclude_matmul(trial: Trial) -> None:
    exclude(trial, "dense_MatMul")


@case.scenario(matmul_gemm, symptom=NOT_EXCLUDED, control=exclude_matmul)
def minimal(trial: Trial) -> None:
    """A MatMul and a Gemm, of which the Gemm is excluded. The control excludes the MatMul."""
    exclude(trial, "Gemm_y")


@case.workaround(minimal)
def workaround_matmul_name(trial: Trial) -> None:
    """Exclude the Gemm under both its names, as in `nodes_to_exclude=[name, name + "_MatMul"]`.

    It does not help before 1.6.0, where the MatMul is named for the Gemm's output.
    """
    exclude(trial, "Gemm_y", "Gemm_y_MatMul")
