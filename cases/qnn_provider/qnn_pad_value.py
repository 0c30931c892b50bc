"""A quantized Pad fills with another value than zero on QNN.

Nothing raises, and the CPU provider runs the same file as ONNX specifies it.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

WRONG = WrongNumbers("the padding is not zero", judged="a kernel is at fault in Pad")

ROWS = normal(3, 4)


@case.model()
def padded(path: Path) -> None:
    graph = "(float[3,4] x) => (float[3,6] y) { y = Pad(x, pads) }"
    save_graph(path, graph, opset=13, pads=np.array([0, 0, 0, 2], np.int64))


@case.scenario(padded, symptom=WRONG)
def minimal(trial: Trial) -> None:
    """A Pad with its default value, in int8."""
    quantized = trial.quantize_static(
        [ROWS], quant_format="QDQ", activation_type="QInt8", weight_type="QInt8"
    )
    trial.assert_close(quantized, symptom=WRONG)
