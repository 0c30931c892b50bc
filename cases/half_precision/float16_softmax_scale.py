"""Static quantization of a float16 model gives a Softmax's output a float32 scale.

`adjust_tensor_ranges` sets each Softmax's range to 0 and 1 as float32 numbers, whatever the model's
type. The scale takes its type from the range, and a DequantizeLinear gives the type of its scale.
So a float32 tensor turns up where the model needs float16, and it does not load.
"""

from pathlib import Path
from typing import Any

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

FLOAT32_SCALE = Raises(
    "Fail",
    (
        "Type (tensor(float16)) of output arg (...) of node (..._DequantizeLinear) does not match",
        "Optype (QuantizeLinear) bound to different types (tensor(float16) and tensor(float) in",
    ),
    when="the model is in float16, and the tensor in the message comes from a Softmax",
)

ROWS = normal(4, 8, seed=1).astype("float16")


def save_head(path: Path, operator: str) -> None:
    graph = f"""(float16[4,8] x) => (float16[4,8] y) {{
        scores = LayerNormalization(x, w, bias)
        y = {operator}(scores)
    }}"""
    w, bias = normal(2, 8).astype("float16")
    save_graph(path, graph, opset=21, w=w, bias=bias)


@case.model()
def softmax(path: Path) -> None:
    save_head(path, "Softmax")


@case.model()
def sigmoid(path: Path) -> None:
    save_head(path, "Sigmoid")


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_static([ROWS], **options, **QDQ_UINT8))


@case.scenario(softmax, symptom=FLOAT32_SCALE, control=sigmoid)
def minimal(trial: Trial) -> None:
    """A LayerNormalization and a Softmax in float16. The control has a Sigmoid."""
    quantize(trial)


@case.workaround(minimal)
def workaround_exclude_softmax(trial: Trial) -> None:
    """Pass the names of the Softmax nodes to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Softmax_y"])
