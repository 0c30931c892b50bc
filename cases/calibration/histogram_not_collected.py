"""The calibrator found no tensor to measure, because no node has a type that you asked it for.

Entropy and Percentile calibration then blame a missing call of `collect`, which is internal. In the
report, a stray comma had wrapped the list of types in a tuple. A misspelt type does the same. The
oldest releases raise nothing, and leave the model in float. A release that measures only float32
raises the same error for a float16 model.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/13044", reported_on="1.12.1", bug=False
)

NO_HISTOGRAM = Raises(
    "ValueError",
    "Histogram has not been collected",
    when="`op_types_to_quantize` is not a flat list of types that the model has",
)

ROWS = normal(64, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    graph = """(float[64,8] x) => (float[64,4] y) {
        product = MatMul(x, w)
        y = Neg(product)
    }"""
    save_graph(path, graph, w=normal(8, 4))


def quantize(trial: Trial, types: object) -> None:
    quantized = trial.quantize_static(
        [ROWS], op_types_to_quantize=types, calibrate_method="Entropy", **QDQ_UINT8
    )
    trial.assert_close(quantized)


@case.scenario(matmul, symptom=NO_HISTOGRAM)
def minimal(trial: Trial) -> None:
    """Entropy calibration of a MatMul, with the list of types inside a tuple."""
    with trial.unsupported_if("without quantizing any operator"):
        quantize(trial, (["MatMul"],))


@case.workaround(minimal)
def workaround_flat_list(trial: Trial) -> None:
    """Pass a flat list of types that the model has, as in `op_types_to_quantize=["MatMul"]`."""
    quantize(trial, ["MatMul"])
