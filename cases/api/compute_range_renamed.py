"""The calibrator's method `compute_range` has been renamed to `compute_data`.

ONNX Runtime's own TensorRT examples kept the old name, as did older releases of Olive and optimum.
The new method gives an object for each tensor, whose `range_value` is the pair that the old one
gave. Where `collect_data` itself raises this, the cause is that of `forgotten_batches`.
"""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/18893", reported_on="1.16.3", bug=False
)

OLD_NAME = Raises(
    "AttributeError",
    "Calibrater' object has no attribute 'compute_range'",
    # The callers in scripts, in ORT's examples, in optimum and in Olive, but not `collect_data`.
    inside=("<module>", "main", "get_calibration_table", "compute_ranges", "quantize_static"),
    when="your script or another tool calls `compute_range()` itself",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def calibrated(trial: Trial) -> Any:
    """Return a calibrator that has seen one batch, after checking that the model quantizes."""
    trial.assert_close(trial.quantize_static([ROWS], **QDQ_UINT8))
    create_calibrator = trial.require("onnxruntime.quantization", "create_calibrator")
    calibrator = create_calibrator(str(trial.model), ["MatMul"])
    calibrator.collect_data(SimpleNamespace(get_next=iter([{"x": ROWS}, None]).__next__))
    return calibrator


def compute_ranges(calibrator: Any) -> Any:
    return calibrator.compute_range()


@case.scenario(matmul, symptom=OLD_NAME)
def minimal(trial: Trial) -> None:
    """Calibrate by hand, and ask for the ranges with `compute_range`."""
    _, highest = compute_ranges(calibrated(trial))["x"]
    trial.assert_equal(np.max(highest), ROWS.max())


@case.workaround(minimal)
def workaround_compute_data(trial: Trial) -> None:
    """Call `calibrator.compute_data()` instead, and read a range as `result[name].range_value`."""
    with trial.unsupported_if("no attribute 'compute_data'"):
        _, highest = calibrated(trial).compute_data()["x"].range_value
    trial.assert_equal(np.max(highest), ROWS.max())
