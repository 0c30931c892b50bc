"""Graph optimization turns negative int8 values into zero behind a Reshape.

The optimizer carries a DequantizeLinear past the Reshape by inserting a QuantizeLinear and a
DequantizeLinear with the same parameters. Without a zero point nothing tells the new QuantizeLinear
its type, so it takes the default, uint8, and clamps. The bug has gone at opset 21, whose
QuantizeLinear has an `output_dtype` attribute that can say int8. Older opsets have none.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/27845", reported_on="1.11.0")

CLAMPED = WrongNumbers(
    "negative values are clamped to zero",
    judged="the optimizer is at fault in ...: negative values become zero",
)

VALUES = np.array([-30, -1, 2, 40], np.int8)
STEP = 0.5


def save_reshape(path: Path, inputs: str, opset: int, **zero_point: np.int8) -> None:
    graph = f"""(int8[4] x) => (float[2,2] y) {{
        real = DequantizeLinear({inputs})
        y = Reshape(real, shape)
    }}"""
    save_graph(path, graph, zero_point, opset=opset, scale=np.float32(STEP), shape=[2, 2])


@case.model()
def no_zero_point(path: Path) -> None:
    save_reshape(path, "x, scale", 13)


@case.model()
def zero_point(path: Path) -> None:
    save_reshape(path, "x, scale, zero", 13, zero=np.int8(0))


@case.model()
def no_zero_point_21(path: Path) -> None:
    save_reshape(path, "x, scale", 21)


@case.scenario(no_zero_point, symptom=CLAMPED, control=zero_point)
def minimal(trial: Trial) -> None:
    """DequantizeLinear of int8, then Reshape, at opset 13. The control has a zero point of 0."""
    trial.assert_optimizer_agrees(VALUES, step=STEP, symptom=CLAMPED)


@case.scenario(no_zero_point_21, symptom=CLAMPED)
def opset_21(trial: Trial) -> None:
    """The same graph at opset 21."""
    minimal.body(trial)


@case.workaround(minimal)
def workaround_disable_qdq(trial: Trial) -> None:
    """Call `options.add_session_config_entry("session.disable_quant_qdq", "1")` on the
    `SessionOptions` that you pass to `InferenceSession`.
    """
    config = {"session.disable_quant_qdq": "1"}
    trial.assert_optimizer_agrees(VALUES, step=STEP, symptom=CLAMPED, config=config)
