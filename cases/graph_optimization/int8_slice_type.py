"""An int8 model at opset 21 does not load: "output_dtype INT8 does not match y_zero_point type".

When a float Slice follows a DequantizeLinear, the graph optimizer puts a QuantizeLinear behind the
Slice, with `output_dtype` set to int8. On x86 it then turns that node's zero point into uint8, and
leaves the attribute. The model loads without graph optimization, or with the config entry
`session.qdqisint8allowed`. ORT's issue 25526 has the same message for an attribute written by hand,
but here the model has none. No report found.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

# The optimizer ends the name of the node that it adds in `_q`.
WRONG_TYPE = Raises(
    "Fail",
    (
        "_q) Op (QuantizeLinear) ... output_dtype INT8 does not match y_zero_point type UINT8",
        "_q_token_...) Op (QuantizeLinear) ... output_dtype INT8 does not match y_zero_point",
        "ERROR_MESSAGE: [TypeInferenceError] output_dtype INT8 does not match y_zero_point",
    ),
    means="The graph optimizer adds an int8 QuantizeLinear, and then changes only its zero point "
    "to uint8.",
    when="the model has int8 activations, and loads with graph optimization off",
)

IMAGE = normal(2, 3, 4, 4, seed=1)
# Seven-bit weights give the same sums with and without VNNI.
QOPERATOR: dict[str, Any] = {
    "quant_format": "QOperator",
    "weight_type": "QInt8",
    "reduce_range": True,
}


def save_slice(path: Path, opset: int) -> None:
    graph = """(float[2,3,4,4] x) => (float[1,2,4,4] y) {
        features = Conv(x, w)
        y = Slice(features, starts, ends)
    }"""
    save_graph(path, graph, opset=opset, w=normal(2, 3, 1, 1), starts=[0], ends=[1])


@case.model()
def opset_21(path: Path) -> None:
    save_slice(path, 21)


@case.model()
def opset_19(path: Path) -> None:
    save_slice(path, 19)


@case.scenario(opset_21, symptom=WRONG_TYPE, control=opset_19)
def minimal(trial: Trial) -> None:
    """Conv and Slice as QOperator, with int8 activations. The control is at opset 19."""
    trial.only_on("x86")
    trial.assert_close(trial.quantize_static([IMAGE], activation_type="QInt8", **QOPERATOR))


@case.workaround(minimal)
def workaround_uint8(trial: Trial) -> None:
    """Pass `activation_type=QuantType.QUInt8` to `quantize_static`."""
    trial.assert_close(trial.quantize_static([IMAGE], activation_type="QUInt8", **QOPERATOR))
