"""This release loads models at opset 21, but has no QLinearMatMul kernel for that opset.

A model in QDQ format fails too, since graph optimization fuses its MatMul into a QLinearMatMul. The
report builds the node by hand, and the quantizer writes the same one.

Much older releases give the same message at opset 10, where they have no kernel for int8.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/21531", reported_on="1.18.1")

OPSET_21 = Raises(
    "NotImplemented",
    ("implementation for QLinearMatMul(21)", "Failed to find kernel for QLinearMatMul(21)"),
    when="the node's scales are float32, and its input and output have the same type",
)
INT8 = Raises(
    "NotImplemented",
    ("implementation for QLinearMatMul(10)", "implementation for the node ...QLinearMatMul(10)"),
    means="This release has no QLinearMatMul kernel for int8.",
    when="the model was quantized with `QuantType.QInt8`, and runs on the CPU provider",
)

GRAPH = "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }"
ROWS = normal(4, 8, seed=1)
UINT8 = {**QDQ_UINT8, "quant_format": "QOperator"}


@case.model()
def opset_21(path: Path) -> None:
    save_graph(path, GRAPH, opset=21, w=normal(8, 4))


@case.model()
def opset_11(path: Path) -> None:
    save_graph(path, GRAPH, w=normal(8, 4))


@case.scenario(opset_21, symptom=OPSET_21)
def minimal(trial: Trial) -> None:
    """Quantize one MatMul at opset 21, in QOperator format."""
    trial.assert_close(trial.quantize_static([ROWS], **UINT8))


@case.scenario(opset_11, symptom=INT8)
def int8(trial: Trial) -> None:
    """Quantize it at opset 11, with int8 activations and weights."""
    options = {**UINT8, "activation_type": "QInt8", "weight_type": "QInt8", "reduce_range": True}
    with trial.unsupported_if("only support uint8 for activation"):
        quantized = trial.quantize_static([ROWS], **options)
    trial.assert_close(quantized)


@case.workaround(minimal, model=opset_11)
def workaround_older_opset(trial: Trial) -> None:
    """Export the float model at an opset below 21, and quantize that."""
    minimal.body(trial)


@case.workaround(int8)
def workaround_uint8(trial: Trial) -> None:
    """Pass `QuantType.QUInt8` as `activation_type` and `weight_type` to `quantize_static`."""
    minimal.body(trial)
