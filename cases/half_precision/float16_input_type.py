"""An input array is float32 where the model takes float16, or the other way round.

A session never converts its inputs. `convert_float_to_float16` makes a model's inputs float16 by
default, and leaves them float32 with `keep_io_types=True`. In the message, "Actual" is the array's
type and "expected" is the model's.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/ultralytics/ultralytics/issues/20091", reported_on=None, bug=False
)

FED_FLOAT32 = Raises(
    "InvalidArgument",
    "Unexpected input data type. Actual: (tensor(float)) , expected: (tensor(float16))",
    means="The model's input is float16, but it was given a float32 array.",
)
FED_FLOAT16 = Raises(
    "InvalidArgument",
    "Unexpected input data type. Actual: (tensor(float16)) , expected: (tensor(float))",
    means="The model's input is float32, whatever its weights are, but it was given float16.",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def load(model: Path) -> Any:
    import onnxruntime as ort

    return ort.InferenceSession(str(model), providers=["CPUExecutionProvider"])


@case.scenario(matmul, symptom=FED_FLOAT32)
def minimal(trial: Trial) -> None:
    """Convert one MatMul to float16 with its inputs, and feed it float32."""
    half = trial.convert_float16(keep_io_types=False)
    trial.assert_equal(load(half).run(None, {"x": ROWS})[0], trial.run(half, ROWS)[0], within=0.01)


@case.scenario(matmul, symptom=FED_FLOAT16)
def kept_inputs(trial: Trial) -> None:
    """Convert it with `keep_io_types=True`, and feed it float16."""
    trial.assert_close(trial.convert_float16(keep_io_types=True), ROWS.astype(np.float16))


@case.workaround(minimal)
def workaround_feed_float16(trial: Trial) -> None:
    """Convert the array with `.astype(np.float16)` before you pass it to `run`."""
    trial.assert_close(trial.convert_float16(keep_io_types=False), ROWS)  # `run` converts it so


@case.workaround(kept_inputs)
def workaround_feed_float32(trial: Trial) -> None:
    """Convert the array with `.astype(np.float32)` before you pass it to `run`."""
    trial.assert_close(trial.convert_float16(), ROWS.astype(np.float16).astype(np.float32))
