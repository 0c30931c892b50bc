"""At opset 11, 4-bit quantization of a MatMul with weights of shape [1, K, N] does not load.

The quantizer drops the leading axis, and adds nodes that compute the shape which the result should
have. One is a Max of int64 numbers. Max takes integers only since opset 12, and the model's opset
is left as it is. These nodes came with https://github.com/microsoft/onnxruntime/pull/28178.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

INTEGER_MAX = Raises(
    "InvalidGraph", "Type 'tensor(int64)' of input parameter (..._a_rank) of operator (Max)"
)

ROWS = normal(4, 32, seed=1)


def save_layers(path: Path, opset: int) -> None:
    graph = """(float[4,32] x) => (float[1,4,8] y) {
        hidden = MatMul(x, matrix)
        y = MatMul(hidden, stack)
    }"""
    save_graph(path, graph, opset=opset, matrix=normal(32, 32), stack=normal(1, 32, 8, seed=2))


@case.model()
def opset_11(path: Path) -> None:
    save_layers(path, 11)


@case.model()
def opset_13(path: Path) -> None:
    save_layers(path, 13)


@case.scenario(opset_11, symptom=INTEGER_MAX, control=opset_13)
def minimal(trial: Trial) -> None:
    """Two MatMuls, of which the second has 3-D weights. The control is at opset 13."""
    trial.assert_close(trial.quantize_nbits(block_size=16), ROWS, tolerance=0.25)


@case.workaround(minimal, model=opset_13)
def workaround_newer_opset(trial: Trial) -> None:
    """Export the model at opset 13 or later, or convert it with `onnx.version_converter`."""
    minimal.body(trial)
