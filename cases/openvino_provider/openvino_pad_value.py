"""A quantized Pad fills with another value than zero on OpenVINO.

Nothing raises, and the CPU provider runs the same file as ONNX specifies it. The judge of numbers
may find it at the node after the Pad.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

WRONG = WrongNumbers(
    "the padding is not zero", judged="a kernel is at fault in ...", given="near Pad"
)

ROWS = normal(3, 4)


@case.model()
def padded(path: Path) -> None:
    graph = "(float[3,4] x) => (float[3,5] y) { y = Pad(x, pads) }"
    save_graph(path, graph, opset=13, pads=np.array([0, 2, 0, -1], np.int64))


@case.scenario(padded, symptom=WRONG)
def minimal(trial: Trial) -> None:
    """A Pad that adds two columns and drops one, in the QDQ format."""
    quantized = trial.quantize_static([ROWS], **QDQ_UINT8)
    trial.assert_close(quantized, symptom=WRONG)
