"""The quantizer relabelled an old model as opset 11 without converting its Slice nodes.

Quantized operators need opset 10 or later. The quantizer only changed the number in an older model,
and a Slice's `starts` and `ends` went from attributes to inputs in opset 10. Later releases convert
the node too.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/1950", reported_on=None)

INPUTS_MISSING = Raises(
    "InvalidGraph",
    "has input size 1 not in range [min=3, max=5]",
    when="the model loaded before it was quantized, and its opset was 9 or lower",
    given=("static", "dynamic"),
)

ROWS = normal(4, 8, seed=1)


@case.model()
def opset_9(path: Path) -> None:
    graph = """(float[4,8] x) => (float[2,4] y) {
        rows = Slice<starts=[0, 0], ends=[2, 8]>(x)
        y = MatMul(rows, w)
    }"""
    save_graph(path, graph, opset=9, w=normal(8, 4))


@case.model()
def opset_11(path: Path) -> None:
    graph = """(float[4,8] x) => (float[2,4] y) {
        rows = Slice(x, starts, ends)
        y = MatMul(rows, w)
    }"""
    save_graph(path, graph, w=normal(8, 4), starts=np.array([0, 0]), ends=np.array([2, 8]))


@case.scenario(opset_9, symptom=INPUTS_MISSING)
def minimal(trial: Trial) -> None:
    """A Slice and a MatMul at opset 9."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.workaround(minimal, model=opset_11)
def workaround_opset_11(trial: Trial) -> None:
    """Export the model at opset 11 or later, as with `opset_version=11`, and quantize that."""
    minimal.body(trial)
