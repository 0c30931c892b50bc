"""The calibrator measures an integer tensor as if it held floats, and builds an invalid model.

It adds a ReduceMin and a ReduceMax to the tensors of every node of a type that can be quantized,
and declares their results as float. An Add or a Mul that computes a shape is such a node.
"""

from pathlib import Path
from typing import Any, Dict

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/5499", reported_on="1.5.2")

DECLARED_FLOAT = Raises(
    "Fail",
    (
        "Type Error: Type (tensor(float)) of output arg (..._ReduceMin) ... type (tensor(int",
        "Type Error: Type (tensor(float)) of output arg (..._ReduceMax) ... type (tensor(int",
    ),
    via="get_intermediate_outputs",
    given="static",
)

ROWS = normal(4, 8, seed=1)
UINT8: Dict[str, Any] = {
    "quant_format": "QOperator",
    "activation_type": "QUInt8",
    "weight_type": "QUInt8",
}


@case.model()
def computed_shape(path: Path) -> None:
    graph = """(float[N,8] x) => (float[M,2] y) {
        product = MatMul(x, w)
        shape = Shape(product)
        wider = Mul(shape, factors)
        target = Add(wider, offsets)
        y = Reshape(product, target)
    }"""
    save_graph(path, graph, w=normal(8, 4), factors=np.array([2, 0]), offsets=np.array([0, 2]))


@case.scenario(computed_shape, symptom=DECLARED_FLOAT)
def minimal(trial: Trial) -> None:
    """A MatMul, and a Reshape to a shape that a Mul and an Add compute."""
    trial.assert_close(trial.quantize_static([ROWS], **UINT8))


@case.workaround(minimal)
def workaround_name_operators(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["Conv", "MatMul"]` to `quantize_static`."""
    quantized = trial.quantize_static([ROWS], op_types_to_quantize=["Conv", "MatMul"], **UINT8)
    trial.assert_close(quantized)
