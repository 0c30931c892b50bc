"""Histogram calibration leaves a model's output with no quantization parameters.

The calibrator exposes the tensors to measure as extra outputs, and then discards everything that
was an output of the original model. When the last node is quantized, its output is among them.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/11928", reported_on="1.10.0")

NO_OUTPUT_RANGE = Raises(
    "ValueError",
    "Quantization parameters are not specified for param",
    inside="quantize_tensors",
    given=("static", "quant_format=QDQ"),
    means="Histogram calibration skips the model's outputs, so the quantizer has no range for "
    "them.",
    when="you calibrate with Entropy or Percentile, and the tensor in the message is an output of "
    "the model",
)

ROWS = [normal(16, 8, seed=1)]


@case.model()
def matmul_last(path: Path) -> None:
    save_graph(path, "(float[16,8] x) => (float[16,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.model()
def neg_last(path: Path) -> None:
    graph = """(float[16,8] x) => (float[16,4] y) {
        product = MatMul(x, w)
        y = Neg(product)
    }"""
    save_graph(path, graph, w=normal(8, 4))


@case.scenario(matmul_last, symptom=NO_OUTPUT_RANGE, control=neg_last)
def minimal(trial: Trial) -> None:
    """Entropy calibration of one MatMul. The control ends in a Neg, which is not quantized."""
    trial.assert_close(trial.quantize_static(ROWS, calibrate_method="Entropy", **QDQ_UINT8))


@case.workaround(minimal)
def workaround_minmax(trial: Trial) -> None:
    """Pass `calibrate_method=CalibrationMethod.MinMax` to `quantize_static`."""
    trial.assert_close(trial.quantize_static(ROWS, calibrate_method="MinMax", **QDQ_UINT8))
