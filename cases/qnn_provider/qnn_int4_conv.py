"""A padded Conv with int4 weights is less exact on QNN than its weights allow.

Its result is a sixth off what ONNX specifies for the quantized nodes. Nothing raises, and QNN is
right with int8 weights.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

WRONG = WrongNumbers(
    "the product with int4 weights is off",
    judged="a kernel is at fault in Conv",
    given="weight_type=QInt4",
)

IMAGE = np.array([-0.013, 0.76, -0.2, -0.12, -0.6, 0.72], np.float32).reshape(1, 1, 2, 3)
WEIGHTS = np.array([-34, -170, -15, -13, -18, -131], np.float32).reshape(3, 1, 2, 1)


@case.model()
def conv(path: Path) -> None:
    graph = """(float[1,1,2,3] x) => (float[1,3,2,3] y) {
        y = Conv<auto_pad="SAME_LOWER", kernel_shape=[2,1]>(x, w)
    }"""
    save_graph(path, graph, opset=21, w=WEIGHTS)


def int8_weights(trial: Trial) -> None:
    quantized = trial.quantize_static(
        [IMAGE], quant_format="QDQ", activation_type="QInt8", weight_type="QInt8"
    )
    trial.assert_sound(quantized, trial.run_reference([IMAGE]), allow_saturation=True)


@case.scenario(conv, symptom=WRONG, control=int8_weights)
def minimal(trial: Trial) -> None:
    """One Conv. The control has int8 weights."""
    int8_weights(trial.using(weight_type="QInt4"))
