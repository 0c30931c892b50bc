"""Static quantization to float8 needs Distribution calibration, which is not the default.

A float8 scale is computed from a tensor's standard deviation, and the other methods measure only
its range. So `quantize_static` refuses them before it reads any data.
"""

from pathlib import Path
from typing import Any, Dict

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/21090", reported_on="1.18.0", bug=False
)

WRONG_METHOD = Raises("ValueError", "Only Distribution calibration method is supported")
FUSED = Raises(
    "InvalidGraph",
    (
        "Type 'tensor(float8e4m3fn)' of input parameter (...) of operator (QLinearMatMul)",
        "Type 'tensor(float8e4m3fn)' of input parameter (...) of operator (QLinearAdd)",
    ),
    means="Graph optimization fuses a float8 node into an operator that takes only integers.",
    when="the model is in QDQ format",
)
NO_FLOAT8_TYPE = Raises(
    "ModuleNotFoundError",
    "No module named 'onnx.reference.custom_element_types'",
    inside="compute_scale_zp_float8",
    means="Quantization to float8 imports a module that the installed onnx no longer has.",
)

ROWS = normal(64, 8, seed=1)
FLOAT8: Dict[str, Any] = {
    "quant_format": "QDQ",
    "activation_type": "QFLOAT8E4M3FN",
    "weight_type": "QFLOAT8E4M3FN",
}


@case.model()
def matmul(path: Path) -> None:
    graph = "(float[64,8] x) => (float[64,4] y) { y = MatMul(x, w) }"
    save_graph(path, graph, opset=19, w=normal(8, 4))


@case.scenario(matmul, symptom=WRONG_METHOD)
def minimal(trial: Trial) -> None:
    """One MatMul in float8, with the default calibration."""
    trial.assert_close(trial.quantize_static([ROWS], **FLOAT8))


@case.workaround(minimal)
def workaround_distribution(trial: Trial) -> None:
    """Pass `calibrate_method=CalibrationMethod.Distribution` to `quantize_static`."""
    trial.assert_close(trial.quantize_static([ROWS], calibrate_method="Distribution", **FLOAT8))


@case.workaround(minimal)
def workaround_unfused(trial: Trial) -> None:
    """Pass `calibrate_method=CalibrationMethod.Distribution` to `quantize_static`, and load the
    result with `options.add_session_config_entry("session.disable_quant_qdq", "1")`.
    """
    quantized = trial.quantize_static([ROWS], calibrate_method="Distribution", **FLOAT8)
    (actual,) = trial.run(quantized, ROWS, config={"session.disable_quant_qdq": "1"})
    (expected,) = trial.run(trial.model, ROWS)
    trial.assert_equal(actual, expected, within=0.1 * abs(expected).max())
