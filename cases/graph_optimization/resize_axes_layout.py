"""A quantized model with a Resize that has `axes` fails with graph optimization on.

On the CPU, graph optimization runs a QLinearConv with its channels last, and moves the Transposes
that this needs across the neighbouring nodes. For a Resize it reorders `sizes` or `scales` as if
that had a number for every axis. With `axes`, which came in opset 18, it has fewer.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

TOO_FEW_SIZES = Raises(
    "Fail",
    "Op (Resize) [ShapeInferenceError] Number of elements of input ... the number of axes",
    when="the model has a Resize with `axes` beside a Conv, and loads with graph optimization off",
)
TOO_FEW_SCALES = Raises(
    "InvalidArgument",
    "running Gather node. Name:'Gather' Status Message: indices element out of data bounds",
    when="the model has a Resize with `axes` beside a Conv, and runs with graph optimization off",
)

IMAGE = normal(1, 3, 4, 4, seed=1)
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


def save_resize(path: Path, call: str, **constants: object) -> None:
    graph = f"""(float[1,3,4,4] x) => (float[1,2,8,8] y) {{
        features = Conv(x, first)
        larger = {call}
        y = Conv(larger, second)
    }}"""
    weights = {"first": normal(4, 3, 1, 1), "second": normal(2, 4, 1, 1, seed=2)}
    save_graph(path, graph, {**weights, **constants}, opset=18)


@case.model()
def two_axes(path: Path) -> None:
    save_resize(path, "Resize<axes=[2, 3]>(features, , , sizes)", sizes=[8, 8])


@case.model()
def two_scales(path: Path) -> None:
    scales = np.array([2, 2], np.float32)
    save_resize(path, "Resize<axes=[2, 3]>(features, , scales)", scales=scales)


@case.model()
def all_axes(path: Path) -> None:
    save_resize(path, "Resize(features, , , sizes)", sizes=[1, 4, 8, 8])


@case.scenario(two_axes, symptom=TOO_FEW_SIZES, control=all_axes)
def minimal(trial: Trial) -> None:
    """Conv, Resize and Conv in QOperator format. The control's `sizes` has all four axes."""
    trial.assert_close(trial.quantize_static([IMAGE], **QOPERATOR))


@case.scenario(two_axes, symptom=TOO_FEW_SIZES, control=all_axes)
def qdq(trial: Trial) -> None:
    """The same in QDQ format."""
    trial.assert_close(trial.quantize_static([IMAGE], **QDQ_UINT8))


@case.scenario(two_scales, symptom=TOO_FEW_SCALES | TOO_FEW_SIZES, control=all_axes)
def scales(trial: Trial) -> None:
    """With `scales` in place of `sizes`, in QOperator format."""
    minimal.body(trial)


@case.scenario(two_scales, symptom=TOO_FEW_SCALES | TOO_FEW_SIZES, control=all_axes)
def scales_qdq(trial: Trial) -> None:
    """With `scales`, in QDQ format."""
    qdq.body(trial)


@case.workaround(minimal, model=all_axes)
def workaround_no_axes(trial: Trial) -> None:
    """Write the Resize without `axes`, with a size or a scale for every axis."""
    minimal.body(trial)
