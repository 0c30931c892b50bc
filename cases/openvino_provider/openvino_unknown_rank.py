"""A quantized model does not load on OpenVINO if a tensor's rank is not known.

The provider claims the node, and OpenVINO then cannot build it. The CPU provider learns the rank as
it runs.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

NO_RANK = Raises(
    ("Fail", "RuntimeException"),
    (
        "operation with dynamic rank",
        "rank needs to be known (static)",
        "has to be known (static)",
        "Cannot get length of dynamic dimension",
    ),
)

BATCH = {"x": normal(2, 8), "shape": np.array([4, 4], np.int64)}


@case.model()
def softmax(path: Path) -> None:
    graph = """(float[2,8] x, int64[N] shape) => (float[?,?] y) {
        product = MatMul(x, w)
        any = Reshape(product, shape)
        scores = Softmax<axis=-1>(any)
        y = Neg(scores)
    }"""
    save_graph(path, graph, opset=13, w=normal(8, 8, scale=0.2))


@case.scenario(softmax, symptom=NO_RANK)
def minimal(trial: Trial) -> None:
    """A Softmax behind a Reshape to a shape that is an input."""
    quantized = trial.quantize_static([BATCH], **QDQ_UINT8)
    trial.assert_close(quantized)
