"""In QOperator format, the quantizer drops all inputs of a Split that takes its sizes as an input.

From opset 13 the sizes are a second input. The quantizer adds it with `list.extend`, and uses what
that returns, which is None, as the list of inputs. No report found.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NO_INPUTS = Raises("InvalidGraph", "_quant) has input size 0 not in range [min=1, max=2]")

ROWS = normal(4, 8, seed=1)
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


@case.model()
def matmul_split(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,2] y, float[4,4] z) {
        product = MatMul(x, w)
        y, z = Split<axis=1>(product, sizes)
    }"""
    save_graph(path, graph, opset=13, w=normal(8, 6), sizes=np.array([2, 4], np.int64))


@case.scenario(matmul_split, symptom=NO_INPUTS)
def minimal(trial: Trial) -> None:
    """A MatMul and a Split into unequal parts, at opset 13."""
    trial.assert_close(trial.quantize_static([ROWS], **QOPERATOR))


@case.workaround(minimal)
def workaround_exclude_split(trial: Trial) -> None:
    """Pass the names of the Split nodes in `nodes_to_exclude`."""
    trial.assert_close(trial.quantize_static([ROWS], **QOPERATOR, nodes_to_exclude=["Split_y"]))
