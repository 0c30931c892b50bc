"""The quantizer writes ONNX Runtime's own operators, but does not list their domain in the model.

In QOperator format a LeakyRelu, a Sigmoid, an Add or a Mul becomes an operator of `com.microsoft`.
ORT loads the model without an import of that domain, but onnx's checker refuses it.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/5971", reported_on="1.5.2")

NOT_IMPORTED = Raises(
    "ValidationError",
    "No opset import for domain 'com.microsoft'...QLinear",
    given="static",
)

IMAGE = normal(1, 1, 4, 4, seed=1)
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


@case.model()
def conv_add(path: Path) -> None:
    graph = "(float[1,1,4,4] x) => (float[1,1,4,4] y) { c = Conv(x, w) y = Add(c, x) }"
    save_graph(path, graph, w=normal(1, 1, 1, 1))


def check(trial: Trial, quantized: Path) -> None:
    import onnx

    onnx.checker.check_model(onnx.load(str(quantized)))
    trial.assert_close(quantized, IMAGE)


@case.scenario(conv_add, symptom=NOT_IMPORTED)
def minimal(trial: Trial) -> None:
    """Quantize a Conv and an Add in QOperator format, and check the result."""
    check(trial, trial.quantize_static([IMAGE], **QOPERATOR))


def import_microsoft_domain(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    if all(opset.domain != "com.microsoft" for opset in model.opset_import):
        model.opset_import.add(domain="com.microsoft", version=1)
    onnx.save(model, target)


@case.workaround(minimal, code=import_microsoft_domain)
def workaround_import_domain(trial: Trial) -> None:
    """Add `com.microsoft`, version 1, to the quantized model's `opset_import`."""
    import_microsoft_domain(str(trial.quantize_static([IMAGE], **QOPERATOR)), "imported.onnx")
    check(trial, Path("imported.onnx"))
