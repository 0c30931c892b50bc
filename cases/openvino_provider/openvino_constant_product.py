"""A quantized MatMul of two constants is wrong on OpenVINO, once something is added to it.

Nothing raises. Each node is right by itself, so the fault lies in how OpenVINO folds them.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

WRONG = WrongNumbers("the product of two constants is wrong")


@case.model()
def constant_product(path: Path) -> None:
    graph = """(float[1] x) => (float[2,4] y) {
        product = MatMul(column, row)
        y = Add(product, x)
    }"""
    column = np.array([[-0.68], [-0.46]], np.float32)
    row = np.array([[0.004, -0.09, -0.11, -0.26]], np.float32)
    save_graph(path, graph, opset=13, column=column, row=row)


@case.scenario(constant_product, symptom=WRONG)
def minimal(trial: Trial) -> None:
    """A column by a row, and an input added, in the QDQ format."""
    batches = [np.array([value], np.float32) for value in (0.19, 0.004)]
    trial.assert_close(trial.quantize_static(batches, **QDQ_UINT8), symptom=WRONG)
