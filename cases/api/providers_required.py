"""`InferenceSession` was called without `providers`, which this release needs even on the CPU.

The argument was required of builds with more than one execution provider, and the CPU package
gained a second one, for Azure. Scripts that ran their quantized model without it stopped working.
No report of that from this package found.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NO_PROVIDERS = Raises(
    "ValueError", "This ORT build has ['AzureExecutionProvider', 'CPUExecutionProvider'] enabled"
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NO_PROVIDERS)
def minimal(trial: Trial) -> None:
    """Load a quantized model by its path alone."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8")
    trial.require("onnxruntime", "InferenceSession")(str(quantized))
    trial.assert_close(quantized, ROWS)


@case.workaround(minimal)
def workaround_name_provider(trial: Trial) -> None:
    """Pass `providers=["CPUExecutionProvider"]` to `InferenceSession`."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8")
    session = trial.require("onnxruntime", "InferenceSession")
    session(str(quantized), providers=["CPUExecutionProvider"])
    trial.assert_close(quantized, ROWS)
