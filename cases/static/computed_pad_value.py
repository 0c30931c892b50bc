"""In QOperator format, the quantizer fails at a Pad whose fill value the model computes.

It makes a QuantizeLinear for the value, gets it back in a list, and takes that list for the node.
"""

from pathlib import Path
from typing import Any, Dict

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/13361", reported_on="1.12.1")

LIST_FOR_NODE = Raises(
    "AttributeError",
    "'list' object has no attribute 'output'",
    inside=("quantize", "QPad.quantize"),
    given=("static", "quant_format=QOperator"),
)

ROWS = normal(4, 8, seed=1)
UINT8: Dict[str, Any] = {
    "quant_format": "QOperator",
    "activation_type": "QUInt8",
    "weight_type": "QUInt8",
}


@case.model()
def padded(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,6] y) {
        fill = ReduceMean<keepdims=0>(x)
        product = MatMul(x, w)
        y = Pad(product, pads, fill)
    }"""
    save_graph(path, graph, w=normal(8, 4), pads=np.array([0, 1, 0, 1]))


@case.scenario(padded, symptom=LIST_FOR_NODE)
def minimal(trial: Trial) -> None:
    """A MatMul whose result is padded with the mean of its input."""
    trial.assert_close(trial.quantize_static([ROWS], **UINT8))


@case.workaround(minimal)
def workaround_exclude_pad(trial: Trial) -> None:
    """Pass the names of the Pad nodes to `quantize_static` in `nodes_to_exclude`."""
    trial.assert_close(trial.quantize_static([ROWS], nodes_to_exclude=["Pad_y"], **UINT8))
