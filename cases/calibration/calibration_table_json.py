"""`write_calibration_table` cannot write the calibrator's own result as JSON.

It hands the ranges to `json.dumps`, which takes only Python's own types. Entropy and Percentile
calibration give numpy numbers, and for some releases every method gives a `TensorsData` that it
does not know. ONNX Runtime's examples for TensorRT make this call.
"""

from pathlib import Path
from types import SimpleNamespace
from typing import Any, Dict, List

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime-inference-examples/issues/248",
    reported_on="1.14.1",
)

NOT_JSON = Raises("TypeError", "is not JSON serializable", via="write_calibration_table")
NO_FLATBUFFERS = Raises(
    "ModuleNotFoundError",
    "No module named 'flatbuffers'",
    inside="write_calibration_table",
    means="`write_calibration_table` needs the package `flatbuffers`, which is not installed.",
)
NEW_FLATBUFFERS = Raises(
    "TypeError",
    "EndVector() takes 1 positional argument but 2 were given",
    inside="write_calibration_table",
    means="`write_calibration_table` calls `flatbuffers` in a way that its version 2 refuses.",
)

ROWS = normal(64, 8, seed=1)


def plain_ranges(ranges: Any) -> Dict[str, List[float]]:
    import numpy as np

    return {
        name: [np.asarray(end).item() for end in getattr(value, "range_value", value)[:2]]
        for name, value in getattr(ranges, "data", ranges).items()
    }


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[64,8] x) => (float[64,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def calibrate(trial: Trial, name: str = "Entropy") -> Any:
    """Return the ranges that a calibrator finds, after checking that the model quantizes."""
    trial.assert_close(trial.quantize_static([ROWS], **QDQ_UINT8))
    create_calibrator = trial.require("onnxruntime.quantization", "create_calibrator")
    method = trial.require("onnxruntime.quantization.calibrate", "CalibrationMethod")[name]
    calibrator = create_calibrator(str(trial.model), ["MatMul"], calibrate_method=method)
    calibrator.collect_data(SimpleNamespace(get_next=iter([{"x": ROWS}, None]).__next__))
    return (getattr(calibrator, "compute_data", None) or calibrator.compute_range)()


def write_table(trial: Trial, ranges: Any) -> None:
    trial.require("onnxruntime.quantization", "write_calibration_table")(ranges)
    assert "x" in Path("calibration.cache").read_text().split()


@case.scenario(matmul, symptom=NOT_JSON)
def minimal(trial: Trial) -> None:
    """Write the table for one MatMul, after entropy calibration."""
    write_table(trial, calibrate(trial))


@case.workaround(minimal, code=plain_ranges)
def workaround_plain_ranges(trial: Trial) -> None:
    """Call `write_calibration_table(plain_ranges(ranges))`."""
    ranges = calibrate(trial)
    with trial.unsupported_if("no attribute 'to_dict'"):
        write_table(trial, plain_ranges(ranges))


@case.workaround(minimal)
def workaround_minmax(trial: Trial) -> None:
    """Pass `calibrate_method=CalibrationMethod.MinMax` to `create_calibrator`."""
    write_table(trial, calibrate(trial, "MinMax"))
