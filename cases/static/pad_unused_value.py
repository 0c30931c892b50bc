"""In QOperator format, an `edge` or `reflect` Pad that has a constant value does not load.

Those modes ignore the Pad's third input, but a model may still have it. `QPad.quantize` makes the
Pad run on integers, and converts that input only in `constant` mode. In the other modes it stays
float, although it must have the type of the data.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

MIXED_TYPES = Raises(
    "Fail",
    (
        "Type parameter (T) of Optype (Pad) bound to different types (tensor(...int8) and",
        "Type parameter (T) bound to different types (tensor(uint8) and tensor(float) in node (Pad",
    ),
    when="the Pad's mode is not `constant`, and it has a third input",
)

ROWS = normal(4, 8, seed=1)
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


def save_pad(path: Path, mode: str) -> None:
    graph = f"""(float[4,8] x) => (float[4,6] y) {{
        product = MatMul(x, w)
        y = Pad<mode="{mode}">(product, pads, zero)
    }}"""
    save_graph(path, graph, w=normal(8, 4), pads=[0, 1, 0, 1], zero=np.float32(0))


@case.model()
def edge(path: Path) -> None:
    save_pad(path, "edge")


@case.model()
def constant(path: Path) -> None:
    save_pad(path, "constant")


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_static([ROWS], **options, **QOPERATOR))


@case.scenario(edge, symptom=MIXED_TYPES, control=constant)
def minimal(trial: Trial) -> None:
    """A MatMul, then a Pad in `edge` mode with a value. The control's mode is `constant`."""
    quantize(trial)


@case.workaround(minimal)
def workaround_exclude_pad(trial: Trial) -> None:
    """Pass the names of the Pad nodes to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Pad_y"])
