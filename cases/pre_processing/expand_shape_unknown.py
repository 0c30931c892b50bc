"""With `auto_merge`, symbolic shape inference asserts that it knows the target shape of an Expand.

It follows shapes through only some operators. When another one computes the target, the Expand's
result has unknown sizes, and `auto_merge` asks for the target's values in order to merge them. The
report has a model from MMSegmentation.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/15898", reported_on=None)

NO_VALUE = Raises(
    "AssertionError",
    inside="_get_value",
    via="_infer_impl",
    when="you pass `auto_merge`, and the model has an Expand",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def expand(path: Path) -> None:
    graph = """(float[batch,8] x) => (float[batch,4] y) {
        shape = Shape(x)
        target = Abs(shape)
        expanded = Expand(offset, target)
        shifted = Add(x, expanded)
        y = MatMul(shifted, w)
    }"""
    save_graph(path, graph, opset=13, offset=normal(1, 8), w=normal(8, 4))


@case.scenario(expand, symptom=NO_VALUE)
def minimal(trial: Trial) -> None:
    """An Expand whose target shape has passed through an Abs."""
    prepared = trial.pre_process(auto_merge=True)
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), ROWS)


@case.workaround(minimal)
def workaround_skip_symbolic(trial: Trial) -> None:
    """Pass `skip_symbolic_shape=True` to `quant_pre_process`, or `--skip_symbolic_shape True` on
    the command line.
    """
    prepared = trial.pre_process(skip_symbolic_shape=True)
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), ROWS)
