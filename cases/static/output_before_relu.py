"""A model's output loses its negative values if a Relu also reads it.

`adjust_tensor_ranges` gives a Relu's input the Relu's own range, which starts at zero, provided
that no other node reads that input. It does not count the model's outputs as readers. So features
or logits that are returned before their activation come back clamped. A Clip does the same with
its bounds. Early QDQ quantizers lose that output altogether.
"""

from pathlib import Path
from typing import Any

from quantrepro import QDQ_UINT8, Case, Raises, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

CLAMPED = WrongNumbers(
    "an output gets the range of the activation that reads it",
    judged=tuple(
        f"the quantizer is at fault in {operator}: its range is too narrow"
        for operator in ("Conv", "MatMul", "Gemm", "Add", "Mul")
    ),
    given=("no CalibMaxIntermediateOutputs", "no TensorQuantOverrides"),
)
OUTPUT_LOST = Raises(
    "Fail",
    "Graph output (...) does not exist in the graph",
    means="The QDQ quantizer removes a Relu, and renames its input although that is an output.",
    when="a Relu or a Clip reads that output, and the float model loads",
)

IMAGE = normal(1, 3, 4, 4, seed=1)


def save_features(path: Path, activation: str) -> None:
    graph = f"""(float[1,3,4,4] x) => (float[1,4,4,4] features, float[1,2,4,4] y) {{
        features = Conv(x, first)
        active = {activation}(features)
        y = Conv(active, second)
    }}"""
    save_graph(path, graph, first=normal(4, 3, 1, 1), second=normal(2, 4, 1, 1, seed=2))


@case.model()
def relu(path: Path) -> None:
    save_features(path, "Relu")


@case.model()
def leaky_relu(path: Path) -> None:
    save_features(path, "LeakyRelu")


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_static([IMAGE], **{**QDQ_UINT8, **options}), symptom=CLAMPED)


@case.scenario(relu, symptom=CLAMPED | OUTPUT_LOST, control=leaky_relu)
def minimal(trial: Trial) -> None:
    """Conv, Relu and Conv, with the first result as an output too. The control has a LeakyRelu."""
    quantize(trial)


@case.scenario(relu, symptom=CLAMPED, control=leaky_relu)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format."""
    quantize(trial, quant_format="QOperator")


@case.workaround(minimal)
def workaround_exclude_relu(trial: Trial) -> None:
    """Pass the name of that Relu or Clip to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Relu_active"])
