"""Symbolic shape inference asserts that a Concat of constants or shapes has `axis=0`.

It follows the values of short vectors, since they may become shapes. For a vector, `axis=-1` means
the same as 0, but the assertion accepts only 0. The model is valid, and the quantizer does not need
these shapes.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/onnx/models/issues/562", reported_on=None)

NOT_ZERO = Raises("AssertionError", inside="_infer_Concat")

ROWS = normal(4, 8, seed=1)


def save_reshape(path: Path, axis: int) -> None:
    graph = f"""(float[4,8] x) => (float[8,3] y) {{
        shape = Concat<axis={axis}>(rows, columns)
        reshaped = Reshape(x, shape)
        y = MatMul(reshaped, w)
    }}"""
    save_graph(path, graph, rows=np.array([8]), columns=np.array([4]), w=normal(4, 3))


@case.model()
def last_axis(path: Path) -> None:
    save_reshape(path, -1)


@case.model()
def first_axis(path: Path) -> None:
    save_reshape(path, 0)


@case.scenario(last_axis, symptom=NOT_ZERO, control=first_axis)
def minimal(trial: Trial) -> None:
    """A Reshape to two sizes that are joined with `axis=-1`. The control has `axis=0`."""
    trial.assert_close(trial.quantize_dynamic(trial.pre_process(), weight_type="QUInt8"), ROWS)


@case.workaround(minimal)
def workaround_skip_symbolic(trial: Trial) -> None:
    """Pass `skip_symbolic_shape=True` to `quant_pre_process`, or `--skip_symbolic_shape True` on
    the command line.
    """
    prepared = trial.pre_process(skip_symbolic_shape=True)
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), ROWS)
