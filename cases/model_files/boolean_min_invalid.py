"""The exported model is invalid before it is quantized: it has a Min or a Max of booleans.

Older releases of `quantize_dynamic` load the model to optimize it, and so are the first to notice.
Newer ones quantize it, and the result fails to load with the same message. The report's model
came from PyTorch, whose `min` takes booleans, while ONNX's Min takes only numbers.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/16321", reported_on="1.14.1", bug=False
)

WRONG_TYPE = Raises(
    "InvalidGraph",
    (
        "Type 'tensor(bool)' of input parameter (...) of operator (Min)",
        "Type 'tensor(bool)' of input parameter (...) of operator (Max)",
    ),
    when="`InferenceSession` refuses the float model too",
)

ROWS = normal(4, 8, seed=1)


def save_masked(path: Path, both: str) -> None:
    graph = f"""(float[4,8] x) => (float[4,4] y) {{
        product = MatMul(x, w)
        above = Greater(product, low)
        below = Less(product, high)
        inside = {both}(above, below)
        y = Where(inside, product, low)
    }}"""
    bounds = {"low": np.array(-50, np.float32), "high": np.array(50, np.float32)}
    save_graph(path, graph, bounds, w=normal(8, 4))


@case.model()
def with_min(path: Path) -> None:
    save_masked(path, "Min")


@case.model()
def with_and(path: Path) -> None:
    save_masked(path, "And")


@case.scenario(with_min, symptom=WRONG_TYPE)
def minimal(trial: Trial) -> None:
    """A MatMul, and a Min of two boolean masks."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.workaround(minimal, model=with_and)
def workaround_logical_operator(trial: Trial) -> None:
    """Combine booleans with `a & b` or `a | b` instead of `min` or `max`, and export again."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)
