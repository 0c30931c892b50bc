"""A valid model that dequantizes int32 is refused as an INVALID_GRAPH.

The optimizer carries a DequantizeLinear past a Reshape by inserting a QuantizeLinear and a
DequantizeLinear with the same scale and zero point. DequantizeLinear takes int32 but QuantizeLinear
cannot produce it, so ORT rejects the node that it has just made.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/25001", reported_on="1.11.0")

# The optimizer ends the name of the node that it adds in `_q`.
INT32_QUANTIZE = Raises(
    "InvalidGraph",
    (
        "Type 'tensor(int32)' of input ... (QuantizeLinear) in node (..._q)",
        "Type 'tensor(int32)' of input ... (QuantizeLinear) in node (..._q_token_",
    ),
    means="The graph optimizer adds a QuantizeLinear to int32, a type that this operator cannot "
    "produce.",
    when="the model loads with graph optimization off",
)

VALUES = np.array([-30, -1, 2, 40])


def save_reshape(path: Path, integer: str) -> None:
    graph = f"""({integer}[4] x) => (float[2,2] y) {{
        real = DequantizeLinear(x, scale, zero)
        square = Reshape(real, shape)
        y = Neg(square)
    }}"""
    zero = np.zeros((), integer)
    save_graph(path, graph, opset=13, scale=np.float32(0.5), zero=zero, shape=[2, 2])


@case.model()
def from_int32(path: Path) -> None:
    save_reshape(path, "int32")


@case.model()
def from_int8(path: Path) -> None:
    save_reshape(path, "int8")


def compare(trial: Trial, config: dict[str, str]) -> None:
    integers = VALUES.astype(trial.weights(trial.model)["zero"].dtype)
    with trial.unsupported_if("Could not find an implementation for ...DequantizeLinear"):
        trial.run(trial.model, integers, optimize=False)
    trial.assert_optimizer_agrees(integers, config=config)


@case.scenario(from_int32, symptom=INT32_QUANTIZE, control=from_int8)
def minimal(trial: Trial) -> None:
    """DequantizeLinear of int32, Reshape and Neg. The control dequantizes int8."""
    compare(trial, {})


@case.workaround(minimal)
def workaround_disable_qdq(trial: Trial) -> None:
    """Call `options.add_session_config_entry("session.disable_quant_qdq", "1")` on the
    `SessionOptions` that you pass to `InferenceSession`.
    """
    compare(trial, {"session.disable_quant_qdq": "1"})
