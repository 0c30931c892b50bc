"""Per-channel quantization takes a ConvTranspose's input channels for its output channels.

A Conv's weights have the output channels on axis 0, and a ConvTranspose's on axis 1. The quantizer
uses axis 0 for both. It then has a scale for each input channel, and cannot divide the bias by
them unless the two counts happen to be equal. The fix takes axis 1, which with groups holds only
the output channels of one group.
"""

from pathlib import Path
from typing import Any, Dict

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/19694", reported_on="1.17.1")

WRONG_COUNT = Raises(
    "ValueError",
    "operands could not be broadcast together with shapes (...,) (...,)",
    inside=("quantize_bias_static", "quantize_bias_static_impl"),
    given="static",
    when="the model has a ConvTranspose with a bias, and you pass `per_channel=True`",
)

IMAGE = normal(1, 3, 4, 4, seed=1)
OPTIONS: Dict[str, Any] = {**QDQ_UINT8, "reduce_range": True}


@case.model()
def upsampling(path: Path) -> None:
    graph = """(float[1,3,4,4] x) => (float[1,5,8,8] y) {
        hidden = Conv(x, v)
        y = ConvTranspose<strides=[2,2]>(hidden, w, b)
    }"""
    save_graph(path, graph, opset=13, v=normal(3, 3, 1, 1), w=normal(3, 5, 2, 2), b=normal(5))


@case.model()
def two_groups(path: Path) -> None:
    graph = """(float[1,3,4,4] x) => (float[1,6,8,8] y) {
        hidden = Conv(x, v)
        y = ConvTranspose<strides=[2,2], group=2>(hidden, w, b)
    }"""
    save_graph(path, graph, opset=13, v=normal(4, 3, 1, 1), w=normal(4, 3, 2, 2), b=normal(6))


@case.scenario(upsampling, symptom=WRONG_COUNT)
def minimal(trial: Trial) -> None:
    """A Conv, and a ConvTranspose from three channels to five."""
    trial.assert_close(trial.quantize_static([IMAGE], per_channel=True, **OPTIONS))


@case.scenario(two_groups, symptom=WRONG_COUNT)
def grouped(trial: Trial) -> None:
    """The same with two groups, which the fix does not cover."""
    minimal.body(trial)


@case.workaround(minimal)
def workaround_per_tensor(trial: Trial) -> None:
    """Pass `per_channel=False` to `quantize_static`."""
    trial.assert_close(trial.quantize_static([IMAGE], per_channel=False, **OPTIONS))
