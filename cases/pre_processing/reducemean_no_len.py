"""`quant_pre_process` stops with "object of type 'NoneType' has no len()" after a ReduceMean.

From opset 18 ReduceMean takes its axes as an input. Symbolic shape inference had no rule for that
operator, and asked onnx about the node alone, without the axes' value. The output got no shape, and
the next operator that broadcasts asked for the length of None. RMS normalization has this pattern.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/pull/23558", reported_on="1.14.0")

NO_SHAPE = Raises(
    "TypeError",
    # The second is what a Reshape makes of the missing shape.
    ("object of type 'NoneType' has no len()", "'NoneType' object is not iterable"),
    via="_infer_impl",
    means="Symbolic shape inference finds no shape for a ReduceMean that takes its axes as an "
    "input.",
    when="the model has a ReduceMean and is at opset 18 or later",
)

ROWS = -abs(normal(4, 8, seed=1))


def save_normalization(path: Path, reduce: str) -> None:
    graph = f"""(float[batch,8] x) => (float[batch,4] y) {{
        positive = Neg(x)
        mean = {reduce}(positive, axes)
        root = Sqrt(mean)
        scaled = Mul(x, root)
        y = MatMul(scaled, w)
    }}"""
    save_graph(path, graph, opset=18, axes=[-1], w=normal(8, 4))


@case.model()
def reduce_mean(path: Path) -> None:
    save_normalization(path, "ReduceMean")


@case.model()
def reduce_sum(path: Path) -> None:
    save_normalization(path, "ReduceSum")


@case.scenario(reduce_mean, symptom=NO_SHAPE, control=reduce_sum)
def minimal(trial: Trial) -> None:
    """Neg, ReduceMean, Sqrt, Mul and MatMul, for any batch size. The control has a ReduceSum."""
    trial.assert_close(trial.quantize_dynamic(trial.pre_process(), weight_type="QUInt8"), ROWS)


@case.workaround(minimal)
def workaround_skip_symbolic(trial: Trial) -> None:
    """Pass `skip_symbolic_shape=True` to `quant_pre_process`."""
    prepared = trial.pre_process(skip_symbolic_shape=True)
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), ROWS)
