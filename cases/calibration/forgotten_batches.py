"""With `CalibMaxIntermediateOutputs`, calibration forgets all but the last few batches.

The option saves memory by emptying the MinMax calibrator's buffer whenever it holds that many
batches. The buffer should first be folded into the running ranges, but the method that does so was
renamed and this call was missed, which gave an AttributeError. The call was then deleted instead of
corrected. Now only the batches after the last full buffer count, and when there are none the
calibrator says "No data is collected", as it also does for a reader that is really empty.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, WrongNumbers, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/18893", reported_on="1.17.0")

RENAMED = Raises(
    "AttributeError",
    "no attribute 'compute_range'",
    inside="collect_data",
    means="With `CalibMaxIntermediateOutputs`, the calibrator calls a method that was renamed.",
)
FORGOTTEN = WrongNumbers(
    "the ranges leave out the early batches",
    judged="the quantizer is at fault in ...: its range is too narrow",
    given="CalibMaxIntermediateOutputs",
)
NO_DATA = Raises(
    "ValueError",
    "No data is collected",
    inside="collect_data",
    given="static",
    means="With `CalibMaxIntermediateOutputs`, the calibrator throws away each full set of "
    "batches, and none was left over.",
    when="you set `CalibMaxIntermediateOutputs`, and it divides the number of batches",
)

BATCHES = [normal(4, 8, seed=1, scale=10), *(normal(4, 8, seed=seed) for seed in (2, 3, 4))]


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def calibrate(trial: Trial, batches: int, limit: int) -> None:
    options = {"CalibMaxIntermediateOutputs": limit}
    quantized = trial.quantize_static(BATCHES[:batches], extra_options=options, **QDQ_UINT8)
    trial.assert_close(quantized, BATCHES[0], symptom=FORGOTTEN)


def never_full(trial: Trial) -> None:
    calibrate(trial, batches=3, limit=4)


@case.scenario(matmul, symptom=RENAMED | FORGOTTEN, control=never_full)
def minimal(trial: Trial) -> None:
    """Three batches, the first ten times wider, and a limit of two. The control's is four."""
    calibrate(trial, batches=3, limit=2)


@case.scenario(matmul, symptom=RENAMED | NO_DATA)
def even_batches(trial: Trial) -> None:
    """Four batches and a limit of two, so that nothing is left over."""
    calibrate(trial, batches=4, limit=2)


@case.workaround(minimal)
def workaround_no_limit(trial: Trial) -> None:
    """Remove `CalibMaxIntermediateOutputs` from `extra_options`."""
    quantized = trial.quantize_static(BATCHES[:3], **QDQ_UINT8)
    trial.assert_close(quantized, BATCHES[0], symptom=FORGOTTEN)
