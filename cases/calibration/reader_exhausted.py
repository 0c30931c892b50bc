"""The calibration data reader gave no batch: its `get_next` returned None the first time.

The calibrator reads until `get_next` returns None, and never rewinds. So a reader that has been
through one call of `quantize_static` is empty in the next, as happens when a notebook's cell is run
again. A reader that found no files to read looks the same.
"""

from functools import partial
from pathlib import Path
from types import SimpleNamespace

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

NO_DATA = Raises(
    "ValueError",
    "No data is collected.",
    when="the reader is empty or was used before, and `CalibMaxIntermediateOutputs` is not set",
)
NO_FIRST_BATCH = Raises(
    "IndexError",
    "list index out of range",
    inside="get_intermediate_outputs",
    when="the reader is empty or was used before",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def new_reader() -> SimpleNamespace:
    return SimpleNamespace(get_next=partial(next, iter([{"x": ROWS}]), None))


def quantize(trial: Trial, reader: SimpleNamespace) -> None:
    from onnxruntime.quantization import QuantType, quantize_static

    types = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
    quantize_static(str(trial.model), "quantized.onnx", reader, **types)
    trial.assert_close(Path("quantized.onnx"), ROWS)


@case.scenario(matmul, symptom=NO_DATA | NO_FIRST_BATCH)
def minimal(trial: Trial) -> None:
    """Quantize twice with the same reader."""
    reader = new_reader()
    quantize(trial, reader)
    quantize(trial, reader)


@case.workaround(minimal)
def workaround_new_reader(trial: Trial) -> None:
    """Make a new reader for each call of `quantize_static`, and check that it finds your data."""
    quantize(trial, new_reader())
    quantize(trial, new_reader())
