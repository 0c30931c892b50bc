"""The quantized Softmax refuses an input whose shape is not known until the model runs.

The first QLinearSoftmax kernel wanted its input's rank when the session was created. Shape
inference loses the rank after a Reshape to a computed shape, as in many attention layers. A model
in QDQ format fails too, since graph optimization fuses its Softmax into the same operator.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/13478", reported_on="1.13.1")

NO_SHAPE = Raises("RuntimeException", "input_shape of QLinearSoftmax must be existed")

BATCH = {"x": normal(4, 8, seed=1), "shape": np.array([4, 4], np.int64)}
UINT8 = {**QDQ_UINT8, "quant_format": "QOperator"}


@case.model()
def attention(path: Path) -> None:
    graph = """(float[4,8] x, int64[rank] shape) => (float[4,4] y) {
        scores = MatMul(x, w)
        heads = Reshape(scores, shape)
        y = Softmax<axis = -1>(heads)
    }"""
    save_graph(path, graph, w=normal(8, 4, scale=0.3))


@case.scenario(attention, symptom=NO_SHAPE)
def minimal(trial: Trial) -> None:
    """A MatMul, a Reshape to a shape that is given at run time, and a Softmax."""
    trial.assert_close(trial.quantize_static([BATCH], **UINT8))


@case.workaround(minimal)
def workaround_float_softmax(trial: Trial) -> None:
    """Pass the names of the Softmax nodes as `nodes_to_exclude` to `quantize_static`."""
    trial.assert_close(trial.quantize_static([BATCH], **UINT8, nodes_to_exclude=["Softmax_y"]))
