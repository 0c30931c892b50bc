"""Percentile calibration ignores `CalibTensorRangeSymmetric`.

`HistogramCollector.compute_percentile` does make the range symmetric. It then cuts each end back to
the least or the greatest value that was seen, which undoes that for lopsided data. Releases before
1.13.1 do not cut. No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, IgnoresOption, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

LOPSIDED = IgnoresOption(
    "CalibTensorRangeSymmetric", "an activation's range is not symmetric under Percentile"
)

ROWS = 1 + normal(16, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[16,8] x) => (float[16,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def calibrate(trial: Trial, method: str, **more: bool) -> None:
    options = {"CalibTensorRangeSymmetric": True, **more}
    for rows in (ROWS, -ROWS):  # either end of the range may be the far one
        quantized = trial.quantize_static(
            [rows], calibrate_method=method, extra_options=options, **QDQ_UINT8
        )
        trial.assert_honours(quantized, "CalibTensorRangeSymmetric")
        trial.assert_close(quantized)


def min_max(trial: Trial) -> None:
    calibrate(trial, "MinMax")


@case.scenario(matmul, symptom=LOPSIDED, control=min_max)
def minimal(trial: Trial) -> None:
    """One MatMul, on values around 1. The control calibrates with MinMax."""
    calibrate(trial, "Percentile")


@case.workaround(minimal)
def workaround_activation_symmetric(trial: Trial) -> None:
    """Add `"ActivationSymmetric": True` to the `extra_options` of `quantize_static`.

    That mirrors each range after calibration.
    """
    calibrate(trial, "Percentile", ActivationSymmetric=True)
