"""The model keeps its weights in a separate file, which is not beside it under the expected name.

A model with external data names its weights' file, such as `model.onnx.data`, relative to its own
folder. Copying or downloading the `.onnx` file alone, or renaming the other, breaks that link. The
quantizer loads every weight, and onnx reports the first that it cannot read. No report found.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

WHEN = "the message names a file in the model's own folder, and not in a temporary one"
TEMPORARY_FOLDERS = ("pre.quant.", "ort.quant.")
NOT_STORED = Raises(
    "ValidationError",
    ("should be stored in ..., but it doesn't exist", "should be stored in ..., but it is not"),
    unless=TEMPORARY_FOLDERS,
    when=WHEN,
)
NOT_FOUND = Raises(
    "FileNotFoundError",
    "No such file or directory",
    inside="load_external_data_for_tensor",
    unless=TEMPORARY_FOLDERS,
    when=WHEN,
)

ROWS = normal(4, 32, seed=1)


@case.model()
def external_weights(path: Path) -> None:
    import onnx

    save_graph(path, "(float[4,32] x) => (float[4,32] y) { y = MatMul(x, w) }", w=normal(32, 32))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx.data")


def quantize(trial: Trial) -> None:
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8", optimize_model=False), ROWS)


@case.scenario(external_weights, symptom=NOT_STORED | NOT_FOUND)
def minimal(trial: Trial) -> None:
    """The file of weights is renamed."""
    trial.model.with_name("model.onnx.data").rename("weights.data")
    quantize(trial)


@case.workaround(minimal)
def workaround_restore_weights(trial: Trial) -> None:
    """Put the file that the message names in the model's folder, under just that name."""
    expected = trial.model.with_name("model.onnx.data")
    expected.rename("weights.data").rename(expected)
    quantize(trial)
