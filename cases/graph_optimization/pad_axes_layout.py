"""A quantized model with a Pad that has `axes` fails with "indices element out of data bounds".

On the CPU, graph optimization runs a QLinearConv with its channels last, and moves the Transposes
that this needs across the neighbouring nodes. For a Pad it reorders `pads` as if that had two
numbers for every axis. With `axes`, which came in opset 18, it has fewer.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

TOO_FEW_PADS = Raises(
    "InvalidArgument",
    "running Gather node. Name:'Gather' Status Message: indices element out of data bounds",
    when="the model has a Pad with `axes` beside a Conv, and runs with graph optimization off",
)

IMAGE = normal(1, 3, 4, 4, seed=1)
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


def save_pad(path: Path, inputs: str, **constants: object) -> None:
    graph = f"""(float[1,3,4,4] x) => (float[1,2,6,6] y) {{
        features = Conv(x, first)
        padded = Pad(features, {inputs})
        y = Conv(padded, second)
    }}"""
    weights = {"first": normal(4, 3, 1, 1), "second": normal(2, 4, 1, 1, seed=2)}
    save_graph(path, graph, {**weights, **constants}, opset=18)


@case.model()
def two_axes(path: Path) -> None:
    save_pad(path, "pads, zero, axes", pads=[1, 1, 1, 1], zero=np.float32(0), axes=[2, 3])


@case.model()
def all_axes(path: Path) -> None:
    save_pad(path, "pads", pads=[0, 0, 1, 1, 0, 0, 1, 1])


@case.scenario(two_axes, symptom=TOO_FEW_PADS, control=all_axes)
def minimal(trial: Trial) -> None:
    """Conv, Pad and Conv in QOperator format. The control's Pad lists every axis in `pads`."""
    trial.assert_close(trial.quantize_static([IMAGE], **QOPERATOR))


@case.scenario(two_axes, symptom=TOO_FEW_PADS, control=all_axes)
def qdq(trial: Trial) -> None:
    """The same in QDQ format."""
    trial.assert_close(trial.quantize_static([IMAGE], **QDQ_UINT8))


@case.workaround(minimal, model=all_axes)
def workaround_no_axes(trial: Trial) -> None:
    """Write the Pad without `axes`, with zeros in `pads` for the other axes."""
    minimal.body(trial)
