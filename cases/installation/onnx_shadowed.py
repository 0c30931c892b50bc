"""A file of your own named `onnx.py` is imported in place of the package onnx.

Python looks in the script's folder first. The quantizer's `import onnx` therefore runs that file,
and then finds none of the package's modules in it. In the report, the file fails before that.
"""

import sys
from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/ccoreilly/wav2vec2-service/issues/1", reported_on=None, bug=False
)

NO_PACKAGE = Raises("ModuleNotFoundError", "'onnx' is not a package")
NO_NAME = Raises("ImportError", "cannot import name ... from 'onnx' (...onnx.py)")

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def quantize_beside(trial: Trial, script: str) -> None:
    Path(script).write_text("MODEL = 'model.onnx'\n")
    sys.path.insert(0, str(Path.cwd()))  # As Python does for the script that it runs.
    trial.require("onnxruntime.quantization", "quantize_dynamic")
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.scenario(matmul, symptom=NO_PACKAGE | NO_NAME, fresh=True)
def minimal(trial: Trial) -> None:
    """Import the quantizer from a folder that has an `onnx.py`."""
    quantize_beside(trial, "onnx.py")


@case.workaround(minimal, fresh=False)
def workaround_rename(trial: Trial) -> None:
    """Rename your `onnx.py`, for example to `run_model.py`, and start Python again."""
    quantize_beside(trial, "run_model.py")
