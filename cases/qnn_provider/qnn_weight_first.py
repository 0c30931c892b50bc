"""A MatMul whose first input is a per-channel weight is wrong on QNN.

Nothing raises, and the CPU provider runs the same file as ONNX specifies it. With one scale for the
weight, QNN is right.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

WRONG = WrongNumbers(
    "the product with a per-channel first input is wrong",
    judged="a kernel is at fault in MatMul",
    given="per_channel",
)

IMAGE = normal(1, 4, 2, 2)


@case.model()
def product(path: Path) -> None:
    graph = "(float[1,4,2,2] x) => (float[1,4,2,2] y) { y = MatMul(w, x) }"
    save_graph(path, graph, opset=13, w=np.array([[0.03, -1], [-0.1, 0.75]], np.float32))


def one_scale(trial: Trial) -> None:
    quantized = trial.quantize_static([IMAGE], **QDQ_UINT8)
    with trial.unsupported_if("input zero point must be a scalar"):  # the CPU's own refusal
        trial.assert_close(quantized, symptom=WRONG)


@case.scenario(product, symptom=WRONG, control=one_scale)
def minimal(trial: Trial) -> None:
    """`per_channel=True`, which the control leaves out."""
    one_scale(trial.using(per_channel=True))


@case.workaround(minimal)
def workaround_one_scale(trial: Trial) -> None:
    """Quantize without `per_channel`."""
    one_scale(trial)
