"""A tensor holds NaN or infinity during calibration, so no scale can be computed for it.

The value is in the calibration data, or the model makes it from that data, as by dividing by zero
on a blank sample. It becomes the end of the tensor's range. MinMax calibration then fails in
`compute_scale_zp`, and the histogram methods fail in numpy. The oldest releases raise nothing. The
linked change, made for padded tokens, has the calibrator pass over NaN where it has other values.
"""

from pathlib import Path
from typing import Any, Dict, List

import numpy as np

from quantrepro import Case, Raises, Trial, WrongNumbers, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/pull/23749",
    reported_on=None,
    bug=False,
    may_refuse=True,
)

WHEN = "the calibration data, or the float model's output for it, holds NaN or infinity"
NO_ZERO_POINT = Raises(
    "ValueError",
    "cannot convert float NaN to integer",
    inside=("compute_scale_zp", "calculate_scale_zeropoint"),
    given="static",
    when=WHEN,
)
NO_SCALE = Raises(
    "AssertionError",
    ("scale isse", "scale issue"),
    inside="compute_scale_zp",
    given="static",
    when=WHEN,
)
NO_HISTOGRAM = Raises(
    "ValueError",
    ("supplied range of [...] is not finite", "autodetected range of [...] is not finite"),
    via=("collect_value", "collect_absolute_value", "collect_for_entropy", "collect_data"),
    given="static",
    when=WHEN,
)
NAN_SCALE = WrongNumbers("calibration on NaN gives a model with useless outputs")

ROWS = normal(4, 8, seed=1)
BLANK = np.full_like(ROWS, np.nan)  # what (x - x.mean()) / x.std() makes of a blank sample
UINT8: Dict[str, Any] = {"activation_type": "QUInt8", "weight_type": "QUInt8"}


def finite_batches(source: str, batches: List[Any]) -> List[Any]:
    import numpy as np
    import onnxruntime

    session = onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"])
    return [
        batch
        for batch in batches
        if all(np.isfinite(array).all() for array in [*batch.values(), *session.run(None, batch)])
    ]


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NO_ZERO_POINT | NO_SCALE | NAN_SCALE)
def minimal(trial: Trial) -> None:
    """One MatMul, calibrated on a batch of NaN."""
    trial.assert_close(trial.quantize_static([BLANK], **UINT8), ROWS, symptom=NAN_SCALE)


@case.scenario(matmul, symptom=NO_HISTOGRAM)
def histogram(trial: Trial) -> None:
    """The same with entropy calibration."""
    trial.assert_close(trial.quantize_static([BLANK], calibrate_method="Entropy", **UINT8), ROWS)


@case.workaround(minimal, code=finite_batches)
def workaround_finite_batches(trial: Trial) -> None:
    """Calibrate only on the batches that `finite_batches` keeps, and if it keeps none, mend the
    code that prepares them.
    """
    batches = finite_batches(str(trial.model), [{"x": BLANK}, {"x": ROWS}])
    trial.assert_close(trial.quantize_static(batches, **UINT8), ROWS)
