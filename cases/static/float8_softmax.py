"""Static quantization to float8 stops at a Softmax with "Attributes 'avg' and/or 'std' missing".

A float8 scale comes from a tensor's standard deviation, which Distribution calibration measures.
`adjust_tensor_ranges` then replaces the record of each Softmax's output with one that holds only
the range from 0 to 1.
"""

from pathlib import Path
from typing import Any

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NO_DEVIATION = Raises(
    "AttributeError",
    "Attributes 'avg' and/or 'std' missing",
    via="calc_quant_params",
    when="you quantize to float8 with Distribution calibration, and the model has a Softmax",
)

ROWS = normal(64, 8, seed=1)


def save_head(path: Path, operator: str) -> None:
    graph = f"""(float[64,8] x) => (float[64,8] y) {{
        scores = LayerNormalization(x, w, bias)
        y = {operator}(scores)
    }}"""
    save_graph(path, graph, opset=21, w=normal(8, seed=2), bias=normal(8, seed=3))


@case.model()
def softmax(path: Path) -> None:
    save_head(path, "Softmax")


@case.model()
def sigmoid(path: Path) -> None:
    save_head(path, "Sigmoid")


def quantize(trial: Trial, **options: Any) -> None:
    quantized = trial.quantize_static(
        [ROWS],
        quant_format="QDQ",
        activation_type="QFLOAT8E4M3FN",
        weight_type="QFLOAT8E4M3FN",
        calibrate_method="Distribution",
        **options,
    )
    trial.assert_close(quantized, tolerance=0.2)


@case.scenario(softmax, symptom=NO_DEVIATION, control=sigmoid)
def minimal(trial: Trial) -> None:
    """A LayerNormalization and a Softmax. The control has a Sigmoid."""
    quantize(trial)


@case.workaround(minimal)
def workaround_exclude_softmax(trial: Trial) -> None:
    """Pass the names of the Softmax nodes to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Softmax_y"])
