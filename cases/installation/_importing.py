"""What the cases about importing the quantizer have in common."""

from pathlib import Path

import numpy as np

from quantrepro import Trial, normal, save_graph

ROWS = normal(4, 8, seed=1)


def save_matmul(path: Path) -> None:
    """One MatMul, and beside it a graph that is already quantized."""
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))
    graph = "(uint8[2] x) => (float[2] y) { y = DequantizeLinear(x, scale) }"
    save_graph(path.with_name("ready.onnx"), graph, scale=np.float32(0.5))


def quantize(trial: Trial) -> None:
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


def only_run(trial: Trial) -> None:
    """The control: onnx and ORT import and work, as long as the quantizer is left alone."""
    [real] = trial.run(trial.model.with_name("ready.onnx"), np.array([1, 4], np.uint8))
    trial.assert_equal(real, [0.5, 2])
