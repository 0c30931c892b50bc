"""A QDQ Conv with a per-channel output fails with "result zero point must be a scalar".

The optimizer fuses the Conv and its neighbours into a QLinearConv without checking that the output
has a single scale, which is all that the kernel takes. A Conv with a float bias used to escape the
fusion. That it no longer does fits an optimizer pass that quantizes such biases
(https://github.com/microsoft/onnxruntime/pull/22889), though this was not traced in native code.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Claim, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/24518",
    reported_on="1.21.1",
    claims=[
        Claim(
            said="A model that ran on 1.19 fails on 1.21.1.",
            measured="True of this graph, which runs up to 1.20.1 and fails from 1.21.0.",
        )
    ],
)

NOT_A_SCALAR = Raises(
    ("RuntimeException", "Fail"),
    "result zero point must be a scalar",
    given="quant_format=QDQ",
    means="The graph optimizer fuses a Conv whose output has a scale for each channel into a "
    "QLinearConv, which takes only one.",
    when="the model runs with graph optimization off",
)

IMAGE = normal(1, 1, 4, 4)
STEP = 0.05


def save_conv(path: Path, *channels: int) -> None:
    graph = """(float[1,1,4,4] x) => (float[1,2,4,4] y) {
        x_integers = QuantizeLinear(x, scale, middle)
        x_real = DequantizeLinear(x_integers, scale, middle)
        w_real = DequantizeLinear(w, scale, zero)
        features = Conv(x_real, w_real, bias)
        y_integers = QuantizeLinear<axis=1>(features, y_scale, y_middle)
        y = DequantizeLinear<axis=1>(y_integers, y_scale, y_middle)
    }"""
    inputs = {"scale": np.float32(STEP), "middle": np.uint8(128), "zero": np.int8(0)}
    weights = {"w": np.array([20, -30], np.int8).reshape(2, 1, 1, 1), "bias": normal(2)}
    y_scale, y_middle = np.full(channels, STEP, np.float32), np.full(channels, 128, np.uint8)
    save_graph(path, graph, {**inputs, **weights}, opset=13, y_scale=y_scale, y_middle=y_middle)


@case.model()
def per_channel(path: Path) -> None:
    save_conv(path, 2)


@case.model()
def per_tensor(path: Path) -> None:
    save_conv(path)


@case.scenario(per_channel, symptom=NOT_A_SCALAR, control=per_tensor)
def minimal(trial: Trial) -> None:
    """A Conv with a float bias and a scale for each output channel. The control has one scale."""
    trial.assert_optimizer_agrees(IMAGE, within=1.5, step=STEP)


@case.workaround(minimal)
def workaround_disable_qdq(trial: Trial) -> None:
    """Call `options.add_session_config_entry("session.disable_quant_qdq", "1")` on the
    `SessionOptions` that you pass to `InferenceSession`.
    """
    config = {"session.disable_quant_qdq": "1"}
    trial.assert_optimizer_agrees(IMAGE, within=1.5, step=STEP, config=config)
