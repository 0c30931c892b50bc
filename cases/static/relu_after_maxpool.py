"""In QOperator format, a Relu that follows a MaxPool is dropped and negative values pass.

`QLinearActivation.QuantizeClipRelu` removes a Relu whose input is quantized, and counts on
`adjust_tensor_ranges` to have given that input the Relu's range. But a MaxPool ignores the range of
its output: `Direct8BitOp.quantize` reuses its input's scale and zero point. A Transpose does the
same, and the Relu is also lost when its input has a second reader. No report found.
"""

from pathlib import Path
from typing import Any

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

NO_RELU = WrongNumbers(
    "a Relu is removed although its input's range has negative values",
    judged="the quantizer is at fault in Relu: the node is lost",
    given=("quant_format=QOperator", "no ActivationSymmetric"),
)

IMAGE = normal(1, 3, 8, 8, seed=1)
MAX_POOL = "MaxPool<kernel_shape=[1,2], strides=[1,2]>"
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


def save_layers(path: Path, second: str, third: str) -> None:
    graph = f"""(float[1,3,8,8] x) => (float[1,4,8,4] y) {{
        features = Conv(x, w, bias)
        hidden = {second}(features)
        y = {third}(hidden)
    }}"""
    weights = {"w": normal(4, 3, 1, 1), "bias": normal(4, seed=2) - 1}
    save_graph(path, graph, weights, opset=12)  # MaxPool takes uint8 from opset 12


@case.model()
def pool_first(path: Path) -> None:
    save_layers(path, MAX_POOL, "Relu")


@case.model()
def relu_first(path: Path) -> None:
    save_layers(path, "Relu", MAX_POOL)


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_static([IMAGE], **options, **QOPERATOR), symptom=NO_RELU)


@case.scenario(pool_first, symptom=NO_RELU, control=relu_first)
def minimal(trial: Trial) -> None:
    """Conv, MaxPool and Relu. The control has the Relu first, which is the same in float."""
    quantize(trial)


@case.workaround(minimal)
def workaround_exclude_relu(trial: Trial) -> None:
    """Pass the Relu node's name to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Relu_y"])
