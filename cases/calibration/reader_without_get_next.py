"""The calibration data must come from an object with a `get_next` method, and this one has none.

`quantize_static` does not iterate over its third argument. It calls `get_next` until that returns
None, so a list, a generator or a torch `DataLoader` has to be wrapped. No report found.
"""

from pathlib import Path
from typing import Any, Iterable

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

NOT_A_READER = Raises(
    "AttributeError",
    "object has no attribute 'get_next'",
    inside=("collect_data", "get_intermediate_outputs"),
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def quantize(trial: Trial, reader: Any) -> None:
    from onnxruntime.quantization import QuantType, quantize_static

    target, uint8 = trial.model.with_name("quantized.onnx"), QuantType.QUInt8
    quantize_static(str(trial.model), str(target), reader, activation_type=uint8, weight_type=uint8)
    trial.assert_close(target, ROWS)


@case.scenario(matmul, symptom=NOT_A_READER)
def minimal(trial: Trial) -> None:
    """Pass a list of batches as the reader."""
    quantize(trial, [{"x": ROWS}])


def make_reader(batches: Iterable[object]) -> object:
    from onnxruntime.quantization import CalibrationDataReader

    class Reader(CalibrationDataReader):
        remaining = iter(batches)  # each is a dict of numpy arrays by input name

        def get_next(self) -> object:
            return next(self.remaining, None)

    return Reader()


@case.workaround(minimal, code=make_reader)
def workaround_reader(trial: Trial) -> None:
    """Wrap the batches in a `CalibrationDataReader`, and pass that to `quantize_static`."""
    quantize(trial, make_reader([{"x": ROWS}]))
