"""A quantized model still takes float32 inputs, but it was given an int8 or uint8 array.

The quantizer leaves the types of a model's inputs and outputs alone, and adds nodes that quantize
inside the model. A session never converts its inputs. In the message, "Actual" is the array's type
and "expected" is the model's. The report wants to feed int8, and meets the message in calibration.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/10100", reported_on=None, bug=False
)

FED_BYTES = Raises(
    "InvalidArgument",
    (
        "Unexpected input data type. Actual: (tensor(int8)) , expected: (tensor(float))",
        "Unexpected input data type. Actual: (tensor(uint8)) , expected: (tensor(float))",
        # Old releases print the names of C++ types, in which `h` is uint8 and `f` is float32.
        "Unexpected input data type. Actual: (...DataTypeIhEE) , expected: (...DataTypeIfEE)",
    ),
)

PIXELS = np.arange(32, dtype=np.uint8).reshape(4, 8)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=FED_BYTES)
def minimal(trial: Trial) -> None:
    """Quantize one MatMul to uint8, and feed it uint8."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), PIXELS)


@case.workaround(minimal)
def workaround_feed_float32(trial: Trial) -> None:
    """Feed the same float32 data as to the float model, converted with `.astype(np.float32)`."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), PIXELS.astype(np.float32))
