"""A tensor has no elements for one of the calibration batches, so the calibrator cannot take
that tensor's minimum and maximum.

MinMax calibration adds a ReduceMin and a ReduceMax, each with a Reshape to one element, for every
tensor. The node in the message is named after the empty one. In the report that is GPT-2's `past`,
which is empty at the first step. A detector that finds no box in an image has such tensors too.
Some old releases raise nothing, and give the tensor a wrong range.
"""

from pathlib import Path
from typing import Any

from quantrepro import Case, Raises, Trial, WrongNumbers, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/13667", reported_on=None)

WHEN = "the node is named after a tensor that some data leaves empty, and not after a Constant"
NOT_RESHAPED = Raises(
    "RuntimeException",
    ("Reshape node. Name:'..._ReduceMax_Reshape'", "Reshape node. Name:'..._ReduceMin_Reshape'"),
    unless="/Constant_",
    given="static",
    when=WHEN,
)
NOT_REDUCED = Raises(
    ("Fail", "RuntimeException"),
    ("ReduceMax node. Name:'..._ReduceMax'", "ReduceMin node. Name:'..._ReduceMin'"),
    via=("collect_data", "get_intermediate_outputs"),
    unless="/Constant_",
    given="static",
    when=WHEN,
)
RANGE_LOST = WrongNumbers("an empty tensor in one calibration batch spoils that tensor's range")

FIRST_STEP = {"past": normal(0, 8), "x": normal(4, 8, seed=1)}
LATER_STEP = {"past": normal(2, 8, seed=2), "x": normal(4, 8, seed=1)}


@case.model()
def cached(path: Path) -> None:
    graph = """(float[steps,8] past, float[4,8] x) => (float[all,4] y) {
        present = Concat<axis=0>(past, x)
        y = MatMul(present, w)
    }"""
    save_graph(path, graph, w=normal(8, 4))


def calibrate(trial: Trial, *batches: Any) -> None:
    quantized = trial.quantize_static(batches, activation_type="QUInt8", weight_type="QUInt8")
    trial.assert_close(quantized, LATER_STEP, symptom=RANGE_LOST)


@case.scenario(cached, symptom=NOT_RESHAPED | NOT_REDUCED | RANGE_LOST)
def minimal(trial: Trial) -> None:
    """Concat and MatMul, calibrated on a step with an empty past and on a later one."""
    calibrate(trial, FIRST_STEP, LATER_STEP)


@case.workaround(minimal)
def workaround_full_batches(trial: Trial) -> None:
    """Calibrate only on batches that leave no tensor empty, such as steps that have a past, or
    images in which something is found.
    """
    calibrate(trial, LATER_STEP)
