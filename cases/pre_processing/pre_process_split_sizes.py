"""Symbolic shape inference takes a Split's parts for equal, and writes wrong shapes into the model.

From opset 13 on the sizes are an input, and it looks only for the attribute of earlier opsets. It
is the first step of `quant_pre_process`. YOLOv8's head has such a Split, between boxes and classes.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, Warns, normal, save_graph

case = Case(url="https://github.com/ultralytics/ultralytics/issues/13000", reported_on=None)

WHEN = "the model went through `quant_pre_process`, and the Split's parts differ in size"
WRONG_SHAPE = Warns("Error merging shape info for output. '...Split_output_", when=WHEN)
SHAPES_DIFFER = Raises(
    "InferenceError",
    "(op_type:Split, ...Inferred shape and existing shape differ in dimension",
    via="quant_pre_process",
    when=WHEN,
)

ROWS = normal(4, 8, seed=1)


@case.model()
def uneven_split(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,6] y) {
        product = MatMul(x, w)
        Split_output_0, Split_output_1 = Split<axis=1>(product, sizes)
        scores = Sigmoid(Split_output_1)
        y = Concat<axis=1>(Split_output_0, scores)
    }"""
    save_graph(path, graph, opset=13, w=normal(8, 6), sizes=np.array([2, 4]))


@case.scenario(uneven_split, symptom=SHAPES_DIFFER | WRONG_SHAPE)
def minimal(trial: Trial) -> None:
    """Pre-process and quantize a MatMul whose six columns are split into two and four."""
    trial.assert_close(trial.quantize_static([ROWS], trial.pre_process(), **QDQ_UINT8))


@case.workaround(minimal)
def workaround_skip_symbolic(trial: Trial) -> None:
    """Pass `skip_symbolic_shape=True` to `quant_pre_process`, starting from the exported model."""
    prepared = trial.pre_process(skip_symbolic_shape=True)
    trial.assert_close(trial.quantize_static([ROWS], prepared, **QDQ_UINT8))
