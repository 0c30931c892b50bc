"""The quantizer looks for the model's external weights in the working folder, not in the model's.

It hands `onnx.load` a `Path`. The onnx of that time takes a `Path` for an open file, and keeps only
its last part, `name`, from which to work out the folder of the weights.
"""

import os
from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/Ki6an/fastT5/issues/65", reported_on="1.10.0")

NOT_FOUND = Raises(
    "FileNotFoundError",
    "No such file or directory",
    inside="load_external_data_for_tensor",
    when="the message names a file in the working folder, and that file lies beside the model",
)

ROWS = normal(4, 32, seed=1)


@case.model()
def external_weights(path: Path) -> None:
    import onnx

    save_graph(path, "(float[4,32] x) => (float[4,32] y) { y = MatMul(x, w) }", w=normal(32, 32))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights")


def quantize_from(trial: Trial, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8", optimize_model=False), ROWS)


@case.scenario(external_weights, symptom=NOT_FOUND)
def minimal(trial: Trial) -> None:
    """Quantize a model with external weights from another working folder."""
    quantize_from(trial, trial.model.with_name("elsewhere"))


@case.workaround(minimal)
def workaround_change_folder(trial: Trial) -> None:
    """Change to the model's folder with `os.chdir` before you quantize."""
    quantize_from(trial, trial.model.parent)
