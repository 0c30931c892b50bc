"""Percentile calibration of a float16 model stops with "Too many bins for data range".

`collect_absolute_value` and `collect_value` pass each tensor to `np.histogram` in its own type, so
the edges of the bins are float16 too. Percentile and Distribution calibration ask for 2048 bins,
which are narrower than float16's steps near the end of an ordinary range. From 2.2 numpy refuses
edges that coincide, so the history follows each release's numpy. Entropy's 128 bins, and float32
tensors, need a far narrower range to fail. No report found.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

TOO_MANY_BINS = Raises(
    "ValueError",
    "Too many bins for data range",
    via=("collect_absolute_value", "collect_value"),
    given="static",
    means="Calibration builds its histogram in float16, which is too coarse for that many bins.",
    when="the model is in float16",
)
# What releases say whose calibrator passes over every float16 tensor.
NO_FLOAT16 = ("Histogram has not been collected", "without quantizing any operator")

IMAGE = normal(1, 3, 4, 4, seed=1).astype(np.float16)


@case.model()
def float16_conv(path: Path) -> None:
    graph = "(float16[1,3,4,4] x) => (float16[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, opset=19, w=normal(2, 3, 1, 1).astype(np.float16))


def calibrate(trial: Trial, method: str) -> None:
    with trial.unsupported_if(*NO_FLOAT16):
        quantized = trial.quantize_static([IMAGE], calibrate_method=method, **QDQ_UINT8)
    trial.assert_close(quantized)


@case.scenario(float16_conv, symptom=TOO_MANY_BINS)
def minimal(trial: Trial) -> None:
    """One float16 Conv, calibrated by percentile on normally distributed numbers."""
    calibrate(trial, "Percentile")


@case.scenario(float16_conv, symptom=TOO_MANY_BINS)
def distribution(trial: Trial) -> None:
    """The same with Distribution calibration, which builds its histogram in another function."""
    calibrate(trial, "Distribution")


@case.workaround(minimal)
def workaround_minmax(trial: Trial) -> None:
    """Pass `calibrate_method=CalibrationMethod.MinMax` to `quantize_static`."""
    trial.only_on("x86")  # on ARM the result does not load: a QLinearConv gets float16 scales
    calibrate(trial, "MinMax")
