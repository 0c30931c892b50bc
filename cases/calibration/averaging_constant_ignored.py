"""`CalibMovingAverageConstant` has no effect on `quantize_static`.

With `CalibMovingAverage`, `MinMaxCalibrater.compute_data` takes the plain mean of the batches'
minima and maxima. Only `merge_range` uses the constant, to blend the results of separate calls of
`collect_data`, and by default `quantize_static` makes a single call. No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, IgnoresOption, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NO_EFFECT = IgnoresOption("CalibMovingAverageConstant", "the model is the same without it")

BATCHES = [normal(4, 8, seed=1, scale=scale) for scale in (1, 2, 4)]


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def calibrate(trial: Trial, must_matter: str, **more: int) -> None:
    options = {"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.9, **more}
    quantized = trial.quantize_static(BATCHES, extra_options=options, **QDQ_UINT8)
    trial.assert_matters(quantized, must_matter)
    trial.assert_close(quantized, BATCHES[0])  # an average may clip the wider batches


def input_scale(trial: Trial, constant: float) -> float:
    options = {"CalibMovingAverage": True, "CalibMovingAverageConstant": constant}
    quantized = trial.quantize_static(BATCHES, extra_options=options, **QDQ_UINT8)
    return float(trial.weights(quantized)["x_scale"])


def averaging_matters(trial: Trial) -> None:
    calibrate(trial, "CalibMovingAverage")


@case.scenario(matmul, symptom=NO_EFFECT, control=averaging_matters)
def minimal(trial: Trial) -> None:
    """Three ever wider batches, with a constant of 0.9 and with the default of 0.01.

    The control shows that `CalibMovingAverage` itself changes the model.
    """
    calibrate(trial, "CalibMovingAverageConstant")
    # The constant is the weight of each new batch, as it is in `merge_range`.
    assert input_scale(trial, constant=0.9) > input_scale(trial, constant=0.1)


@case.workaround(minimal)
def workaround_stride_of_one(trial: Trial) -> None:
    """Add `"CalibStridedMinMax": 1` to `extra_options`, and give your data reader the methods
    `__len__` and `set_range`.
    """
    calibrate(trial, "CalibMovingAverageConstant", CalibStridedMinMax=1)
