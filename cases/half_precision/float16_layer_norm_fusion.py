"""Graph optimization fails on the layer normalizations of a valid float16 model on the CPU.

The CPU provider computes most float16 operators in float32, behind Casts that ORT inserts. At the
highest level of optimization the fusions then run once more. SimplifiedLayerNormFusion finds that
the exponent of a Pow comes from such a Cast, and has no input on the fused node to connect it to.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/29153", reported_on="1.26.0")

NO_SUCH_INPUT = Raises(
    ("RuntimeException", "Fail"),
    "by a name which does not exist:InsertedPrecisionFreeCast_...SimplifiedLayerNormFusion",
)

ROWS = normal(1, 4, 8, seed=1)


@case.model()
def two_normalizations(path: Path) -> None:
    def normalize(x: str, y: str) -> str:
        return f"""
            {y}_mean = ReduceMean<axes = [-1]>({x})
            {y}_centred = Sub({x}, {y}_mean)
            {y}_squares = Pow({y}_centred, two)
            {y}_variance = ReduceMean<axes = [-1]>({y}_squares)
            {y}_padded = Add({y}_variance, epsilon)
            {y}_deviation = Sqrt({y}_padded)
            {y}_unit = Div({y}_centred, {y}_deviation)
            {y}_scaled = Mul({y}_unit, gain)
            {y} = Add({y}_scaled, bias)
        """

    nodes = f"{normalize('x', 'hidden')} product = MatMul(hidden, w) {normalize('product', 'y')}"
    graph = f"(float[1,4,8] x) => (float[1,4,8] y) {{ {nodes} }}"
    constants = {"two": np.float32(2), "epsilon": np.float32(1e-3)}
    save_graph(path, graph, constants, w=normal(8, 8), gain=normal(8), bias=normal(8, seed=2))


@case.scenario(two_normalizations, symptom=NO_SUCH_INPUT)
def minimal(trial: Trial) -> None:
    """Convert to float16 two layer normalizations that are spelled out and share their exponent."""
    trial.assert_close(trial.convert_float16(), ROWS)


def load_with_extended_optimization(path: str) -> Any:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])


@case.workaround(minimal, code=load_with_extended_optimization)
def workaround_extended(trial: Trial) -> None:
    """Set the session's `graph_optimization_level` to `ORT_ENABLE_EXTENDED`."""
    half = trial.convert_float16()
    (actual,) = load_with_extended_optimization(str(half)).run(None, {"x": ROWS})
    trial.assert_equal(actual, trial.run(half, ROWS, optimize=False)[0], within=0.05)
