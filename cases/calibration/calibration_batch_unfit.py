"""The calibration data reader returns a batch that does not fit the model's inputs.

The calibrator passes each batch to `InferenceSession.run` as it is, and that converts nothing.
Image libraries give height, width and channels without a batch axis, and numpy makes float64 of an
image that is divided by 255. A tokenizer or a data set adds keys such as `labels`, and a reader
copied from an example has another model's names. No report from calibration found.
"""

from pathlib import Path
from typing import Any, Dict

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

CALIBRATING: Dict[str, Any] = {
    "via": ("collect_data", "get_intermediate_outputs"),
    "given": "static",
    "when": "it is raised during calibration, and not when the quantized model runs",
}
WRONG_SHAPE = Raises(
    "InvalidArgument",
    ("Invalid rank for input", "Got invalid dimensions for input"),
    means="The calibration data has another shape than the model's input takes.",
    **CALIBRATING,
)
WRONG_TYPE = Raises(
    ("InvalidArgument", "RuntimeError"),
    ("Unexpected input data type", "Input must be a list of dictionaries or a single numpy array"),
    means="The calibration data is not a numpy array of the type that the model's input takes.",
    **CALIBRATING,
)
WRONG_NAME = Raises(
    ("InvalidArgument", "ValueError"),
    ("Invalid Feed Input Name", "Invalid input name", "Required inputs (...) are missing from"),
    means="The keys that the calibration data reader returns are not the model's input names.",
    **CALIBRATING,
)

IMAGE = normal(1, 3, 4, 4, seed=1)
PICTURE = IMAGE[0].transpose(1, 2, 0).astype(np.float64)


@case.model()
def conv(path: Path) -> None:
    graph = "(float[1,3,4,4] images) => (float[1,2,4,4] y) { y = Conv(images, w) }"
    save_graph(path, graph, w=normal(2, 3, 1, 1))


def calibrate(trial: Trial, batch: Any) -> None:
    quantized = trial.quantize_static([batch], activation_type="QUInt8", weight_type="QUInt8")
    trial.assert_close(quantized, IMAGE)


@case.scenario(conv, symptom=WRONG_SHAPE)
def minimal(trial: Trial) -> None:
    """The reader returns an image with its channels last."""
    calibrate(trial, {"images": PICTURE[None].astype(np.float32)})


@case.scenario(conv, symptom=WRONG_TYPE)
def float64(trial: Trial) -> None:
    """The reader returns float64 for a float32 input."""
    calibrate(trial, {"images": IMAGE.astype(np.float64)})


@case.scenario(conv, symptom=WRONG_NAME)
def other_name(trial: Trial) -> None:
    """The reader calls the input by another name."""
    calibrate(trial, {"input": IMAGE})


@case.workaround(minimal)
def workaround_fit_inputs(trial: Trial) -> None:
    """Have `get_next` return numpy arrays with just the names, shapes and types that
    `InferenceSession(model).get_inputs()` lists, as in
    `{"images": image.transpose(2, 0, 1)[None].astype(np.float32)}`.
    """
    calibrate(trial, {"images": PICTURE.transpose(2, 0, 1)[None].astype(np.float32)})


@case.workaround(float64)
def workaround_float32(trial: Trial) -> None:
    """Have `get_next` convert each value to its input's type, as in
    `np.asarray(value, dtype=np.float32)` for `tensor(float)`.
    """
    calibrate(trial, {"images": np.asarray(IMAGE.astype(np.float64), dtype=np.float32)})


@case.workaround(other_name)
def workaround_input_names(trial: Trial) -> None:
    """Have `get_next` return just the keys in
    `[each.name for each in InferenceSession(model).get_inputs()]`.
    """
    calibrate(trial, {"images": IMAGE})
