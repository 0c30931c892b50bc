"""A table that a MatMul and a Gather share gives a model that does not load or run.

The quantizer keeps one quantized copy of a tensor, under its name. The MatMul makes it a weight,
with `weight_type` and perhaps a scale for each column. The Gather then hands that type and those
scales on to its result, which is an activation: it must have `activation_type` and one scale.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

WHEN = "a MatMul and then a Gather read the same weights"
MIXED_TYPES = Raises(
    "Fail",
    (
        "Type parameter (T) of Optype (QLinearAdd) bound to different types",
        "Type parameter (T) bound to different types (tensor(uint8) and tensor(int8) in node (Add",
    ),
    when=WHEN,
)
MANY_SCALES = Raises(
    "Fail", "Op (QLinearAdd) [TypeInferenceError] Scale and Zero-point must be a scalar", when=WHEN
)
NO_SUCH_AXIS = Raises(
    ("Fail", "RuntimeException"),
    "uantizeLinear' Status Message: ...axis 1 is not in valid range [-1,0]",
    when=WHEN,
)
NAMED_TWICE = Raises("Fail", "two nodes with same node name (..._DequantizeLinear)", when=WHEN)
NOT_ONE_SCALE = Raises(
    "AssertionError", inside="_dequantize_value", via="quantize_dynamic", when=WHEN
)

BATCH = {"x": normal(2, 4, 8, seed=1), "token": np.array(5)}
TABLE = normal(8, 8)


def save_two_readers(path: Path, table: str) -> None:
    graph = f"""(float[2,4,8] x, int64 token) => (float[2,4,8] y) {{
        product = MatMul(x, w)
        row = Gather({table}, token)
        y = Add(product, row)
    }}"""
    save_graph(path, graph, {"w": TABLE, table: TABLE}, opset=13)


@case.model()
def tied(path: Path) -> None:
    save_two_readers(path, "w")


@case.model()
def untied(path: Path) -> None:
    save_two_readers(path, "copy")


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_static([BATCH], **{**QDQ_UINT8, **options}))


@case.scenario(tied, symptom=MANY_SCALES, control=untied)
def minimal(trial: Trial) -> None:
    """QOperator with `per_channel`. In the control the Gather has its own copy of the table."""
    quantize(trial, quant_format="QOperator", per_channel=True)


@case.scenario(tied, symptom=MIXED_TYPES, control=untied)
def int8_weights(trial: Trial) -> None:
    """QOperator with uint8 activations and int8 weights."""
    quantize(trial, quant_format="QOperator", weight_type="QInt8", reduce_range=True)


@case.scenario(tied, symptom=NO_SUCH_AXIS | MANY_SCALES | NAMED_TWICE, control=untied)
def qdq_per_channel(trial: Trial) -> None:
    """QDQ with `per_channel`."""
    quantize(trial, per_channel=True)


@case.scenario(tied, symptom=NOT_ONE_SCALE | NO_SUCH_AXIS, control=untied)
def dynamic_per_channel(trial: Trial) -> None:
    """Dynamic quantization with `per_channel`."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8", per_channel=True), BATCH)


@case.workaround(minimal, model=untied)
def workaround_own_copy(trial: Trial) -> None:
    """Give the Gather its own copy of the weights, under another name, before you quantize."""
    minimal.body(trial)
