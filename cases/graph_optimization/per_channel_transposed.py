"""Graph optimization moves a Transpose across a per-channel DequantizeLinear and mixes up its axes.

Before opset 13 DequantizeLinear has no `axis` and should have a single scale. ORT's kernel takes a
scale for each channel all the same, along axis 1. The transpose optimizer goes by the standard, and
moves a Transpose to the other side of the node. The scales then meet an axis of another length.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/12800", reported_on="1.12.0")

WRONG_AXIS = Raises(
    "RuntimeException",
    "running DequantizeLinear node...was false. scale must be 1D tensor with size",
    unless="/duplicated",
    when="the model's opset is below 13 and a Transpose follows the node that the message names",
)

IMAGE = normal(1, 2, 4, 4, seed=1)


def save_conv(path: Path, opset: int) -> None:
    graph = """(float[1,2,4,4] x) => (float[1,3,4,4] y) {
        channels_second = Transpose<perm = [1, 0, 2, 3]>(w)
        floats = DequantizeLinear(channels_second, scales, zeros)
        channels_first = Transpose<perm = [1, 0, 2, 3]>(floats)
        y = Conv(x, channels_first)
    }"""
    channels = {"scales": np.array([1, 2, 3], np.float32), "zeros": np.zeros(3, np.int8)}
    save_graph(path, graph, channels, opset=opset, w=np.ones((3, 2, 1, 1), np.int8))


@case.model()
def opset_11(path: Path) -> None:
    save_conv(path, 11)


@case.model()
def opset_13(path: Path) -> None:
    save_conv(path, 13)


@case.scenario(opset_11, symptom=WRONG_AXIS)
def minimal(trial: Trial) -> None:
    """A Conv's weights are dequantized by channel between two Transposes, at opset 11."""
    trial.assert_optimizer_agrees(IMAGE, within=1e-4)


@case.workaround(minimal, model=opset_13)
def workaround_opset_13(trial: Trial) -> None:
    """Export the model at opset 13 or later, where DequantizeLinear has an `axis`."""
    minimal.body(trial)
