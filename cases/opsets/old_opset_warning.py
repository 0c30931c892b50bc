"""The model's opset is older than the 11 that the quantizer expects, so it warns and carries on.

Below opset 10 there are no quantized operators, and the quantizer moves the model to opset 11.
Older releases do that by changing only the number, which breaks operators whose form has changed,
such as Slice, Clip and Upsample. At opset 10 it keeps the opset, and does without fused operators.
"""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from quantrepro import Case, Trial, Warns, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/5319", reported_on="1.6.0", bug=False
)

TOO_OLD = Warns(
    (
        "which does not support quantization. Please update the model to opset >= 11",
        "which does not support node fusions. Please update the model to opset >= 11",
    )
)

ROWS = normal(4, 8, seed=1)
GRAPH = "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }"


@case.model()
def opset_9(path: Path) -> None:
    save_graph(path, GRAPH, opset=9, w=normal(8, 4))


@case.model()
def opset_10(path: Path) -> None:
    save_graph(path, GRAPH, opset=10, w=normal(8, 4))


@case.model()
def opset_11(path: Path) -> None:
    save_graph(path, GRAPH, opset=11, w=normal(8, 4))


def quantize(trial: Trial, model: Path) -> None:
    with redirect_stdout(sys.stderr):  # the first releases print the warning
        trial.assert_close(trial.quantize_dynamic(model, weight_type="QUInt8"), ROWS)


@case.scenario(opset_9, symptom=TOO_OLD)
def minimal(trial: Trial) -> None:
    """One MatMul at opset 9."""
    quantize(trial, trial.model)


@case.scenario(opset_10, symptom=TOO_OLD)
def no_fusions(trial: Trial) -> None:
    """The same at opset 10, quantized statically. The warning is then about node fusions."""
    with redirect_stdout(sys.stderr):
        quantized = trial.quantize_static(
            [ROWS], quant_format="QOperator", activation_type="QUInt8", weight_type="QUInt8"
        )
    trial.assert_close(quantized)


def convert_to_opset_11(source: str, target: str) -> None:
    import onnx
    from onnx.version_converter import convert_version

    onnx.save(convert_version(onnx.load(source), 11), target)


@case.workaround(minimal, code=convert_to_opset_11)
def workaround_convert(trial: Trial) -> None:
    """Export the model at opset 11 or later, or convert it first with `convert_to_opset_11`."""
    with trial.unsupported_if("Input w is undefined"):  # old onnx wants weights among the inputs
        convert_to_opset_11(str(trial.model), "converted.onnx")
    quantize(trial, Path("converted.onnx"))


@case.workaround(minimal, model=opset_11)
def workaround_export_again(trial: Trial) -> None:
    """Export the model again at opset 11 or later."""
    quantize(trial, trial.model)
