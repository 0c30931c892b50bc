"""The quantizer takes an integer constant for a weight, and can quantize only floats.

It picks nodes by their operator and does not look at their types. So it also takes on a node that
computes with integers, and stops when it reads that node's constant. The report has an int64
input of a Concat; here it is a MatMul's.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/11313", reported_on=None)

NOT_FLOAT = Raises(
    "ValueError",
    "Only float type quantization is supported. Weights ... is INT",
    inside="tensor_proto_to_array",
)
NO_TYPE_NAMES = Raises(
    "NameError",
    "name 'type_to_name' is not defined",
    inside="tensor_proto_to_array",
    when="the model is not in float16",
)

BATCH = {"x": normal(4, 8, seed=1), "ids": np.arange(8, dtype=np.int64).reshape(4, 2)}
OPTIONS: dict[str, Any] = {"weight_type": "QUInt8", "optimize_model": False}


@case.model()
def two_matmuls(path: Path) -> None:
    graph = """(float[4,8] x, int64[4,2] ids) => (float[4,4] y, int64[4,1] offsets) {
        y = MatMul(x, w)
        offsets = MatMul(ids, strides)
    }"""
    save_graph(path, graph, w=normal(8, 4), strides=np.array([[8], [1]], np.int64))


@case.scenario(two_matmuls, symptom=NOT_FLOAT | NO_TYPE_NAMES)
def minimal(trial: Trial) -> None:
    """Dynamic quantization of a float MatMul and an int64 one."""
    trial.assert_close(trial.quantize_dynamic(**OPTIONS), BATCH)


@case.workaround(minimal)
def workaround_exclude(trial: Trial) -> None:
    """Pass the names of the nodes that read the constant in the message in `nodes_to_exclude`."""
    quantized = trial.quantize_dynamic(**OPTIONS, nodes_to_exclude=["MatMul_offsets"])
    trial.assert_close(quantized, BATCH)
