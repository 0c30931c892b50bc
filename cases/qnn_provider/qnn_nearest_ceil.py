"""A quantized Resize picks the wrong neighbours on QNN with `nearest_mode="ceil"`.

Nothing raises, and the CPU provider runs the same file as ONNX specifies it.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

WRONG = WrongNumbers(
    "the nearest neighbours are others",
    judged="a kernel is at fault in Resize",
    given="nearest_mode=ceil",
)

IMAGE = normal(1, 1, 3, 3)


@case.model()
def resize(path: Path) -> None:
    graph = """(float[1,1,3,3] x) => (float[1,1,4,4] y) {
        scaled = Mul(x, gain)
        y = Resize<nearest_mode="ceil">(scaled, "", scales)
    }"""
    save_graph(path, graph, opset=13, gain=normal(3), scales=np.array([1, 1, 1.5, 1.5], np.float32))


@case.scenario(resize, symptom=WRONG)
def minimal(trial: Trial) -> None:
    """A Resize by 1.5, in the QDQ format."""
    quantized = trial.quantize_static([IMAGE], **QDQ_UINT8)
    trial.assert_close(quantized, symptom=WRONG)
