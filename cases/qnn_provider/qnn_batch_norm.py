"""A quantized BatchNormalization is wrong on QNN if one of its scales is negative.

Nothing raises, and the CPU provider runs the same file as ONNX specifies it. With positive scales
QNN is right too.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

WRONG = WrongNumbers(
    "a normalized channel is wrong", judged="a kernel is at fault in BatchNormalization"
)

IMAGE = normal(1, 2, 4, 4)


def save_normalization(path: Path, *scales: float) -> None:
    graph = "(float[1,2,4,4] x) => (float[1,2,4,4] y) { y = BatchNormalization(x, s, b, m, v) }"
    values = {"s": scales, "b": [-0.9, 1.0], "m": [0.3, -2.6], "v": [0.6, 0.8]}
    save_graph(path, graph, {name: np.array(each, np.float32) for name, each in values.items()})


@case.model()
def negative_scale(path: Path) -> None:
    save_normalization(path, -0.4, 1.1)


@case.model()
def positive_scales(path: Path) -> None:
    save_normalization(path, 0.4, 1.1)


@case.scenario(negative_scale, symptom=WRONG, control=positive_scales)
def minimal(trial: Trial) -> None:
    """One BatchNormalization in the QDQ format. The control's scales are positive."""
    with trial.unsupported_if("without quantizing any operator"):
        quantized = trial.quantize_static([IMAGE], **QDQ_UINT8)
    trial.assert_close(quantized, symptom=WRONG)
