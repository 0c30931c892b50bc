"""The file that holds the model's weights is shorter than the model says.

A large quantized model keeps its weights in a second file, such as `model.onnx.data`. In the
reports a download stopped early, or Git left a pointer of about 135 bytes in place of the file
because Git LFS was not installed. Old releases do not check the length, and can compute with zeros.
"""

import os
from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, WrongNumbers, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime-genai/issues/1040", reported_on=None, bug=False
)

TOO_SHORT = Raises(
    ("Fail", "RuntimeException"),
    (
        "External initializer: ... given file_length: ... are out of bounds",
        "Failed to load external data file ...error: Out of bounds",
    ),
    means="The file that holds the model's weights is shorter than the model says: it is an "
    "unfinished download, a Git LFS pointer, or another model's file of the same name.",
)
ZEROS = WrongNumbers("the weights beyond the end of their file are read as zeros")

ROWS = normal(4, 32, seed=1)


@case.model()
def external_weights(path: Path) -> None:
    import onnx

    graph = """(float[4,32] x) => (int32[4,64] y) {
        bytes, scale, zero_point = DynamicQuantizeLinear(x)
        y = MatMulInteger(bytes, w, zero_point)
    }"""
    save_graph(path, graph, w=np.full((32, 64), 3, np.uint8))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx.data")


@case.scenario(external_weights, symptom=TOO_SHORT | ZEROS)
def minimal(trial: Trial) -> None:
    """Load a quantized MatMul whose file of weights has lost its second half."""
    expected = trial.run(trial.model, ROWS)[0]
    os.truncate(trial.model.with_name("model.onnx.data"), 1024)
    trial.assert_equal(trial.run(trial.model, ROWS)[0], expected, symptom=ZEROS)


@case.workaround(minimal)
def workaround_whole_file(trial: Trial) -> None:
    """Download or copy the weights' file again (`git lfs pull` in a clone), and check its size."""
    weights = trial.model.with_name("model.onnx.data")
    whole = weights.read_bytes()
    os.truncate(weights, 1024)
    weights.write_bytes(whole)
    trial.assert_optimizer_agrees(ROWS)
