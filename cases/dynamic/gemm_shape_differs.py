"""Dynamic quantization of a Gemm stops with "Inferred shape and existing shape differ".

The quantizer rewrites a Gemm with `transB=1` as a MatMul, and transposes the weight under its old
name. A `value_info` entry for that weight keeps the old shape, and shape inference finds the
contradiction. The error went away while inference ran only before the rewrite, and came back when a
second run was added after it. The fix gives the transposed weight a name of its own.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/25890", reported_on="1.7.0")

STALE_SHAPE = Raises(
    ("InferenceError", "RuntimeError"),
    "Inferred shape and existing shape differ in dimension 0",
    via=("quantize_dynamic", "quantize"),
    given="dynamic",
    means="The quantizer transposes a Gemm's weight, but leaves its old shape in the model's "
    "`value_info`.",
    when="the message's two numbers are the sizes of the weight of a Gemm with `transB=1`",
)

ROWS = normal(4, 8, seed=1)


def save_gemm(path: Path, value_info: str) -> None:
    """The MatMul is for the oldest releases, which leave such a Gemm in float."""
    graph = f"""(float[4,8] x) => (float[4,2] y) {value_info} {{
        hidden = Gemm<transB=1>(x, w, bias)
        y = MatMul(hidden, head)
    }}"""
    save_graph(path, graph, w=normal(3, 8), bias=normal(3, seed=2), head=normal(3, 2, seed=3))


@case.model()
def annotated_weight(path: Path) -> None:
    save_gemm(path, "<float[3,8] w>")


@case.model()
def plain_weight(path: Path) -> None:
    save_gemm(path, "")


@case.scenario(annotated_weight, symptom=STALE_SHAPE, control=plain_weight)
def minimal(trial: Trial) -> None:
    """A Gemm with `transB=1` and a `value_info` for its weight. The control has none."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


def clear_value_info(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    model.graph.ClearField("value_info")
    onnx.save(model, target)


@case.workaround(minimal, code=clear_value_info)
def workaround_clear_value_info(trial: Trial) -> None:
    """Clear the float model's `value_info`, and quantize the result."""
    clear_value_info(str(trial.model), "cleared.onnx")
    trial.assert_close(trial.quantize_dynamic(Path("cleared.onnx"), weight_type="QUInt8"), ROWS)
