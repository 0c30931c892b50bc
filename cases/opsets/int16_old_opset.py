"""The model quantizes to 16 bits with the standard QuantizeLinear, which needs opset 21 for that.

Below that opset, only the operators of the same names in the domain `com.microsoft` take 16 bits.
The report has a model that tf2onnx converted from TensorFlow Lite.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/18811", reported_on=None, bug=False
)

SIXTEEN_BITS = Raises(
    "InvalidGraph",
    (
        "int16)' of input parameter (...) of operator (QuantizeLinear)",
        "int16)' of input parameter (...) of operator (DequantizeLinear)",
    ),
    when="the model's opset is below 21",
)

ROWS = normal(4, 8, seed=1)


def use_microsoft_domain(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    for node in model.graph.node:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            node.domain = "com.microsoft"
    if all(opset.domain != "com.microsoft" for opset in model.opset_import):
        model.opset_import.add(domain="com.microsoft", version=1)
    onnx.save(model, target)


@case.model()
def pair(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,8] y) {
        q = QuantizeLinear(x, scale, zero)
        y = DequantizeLinear(q, scale, zero)
    }"""
    save_graph(path, graph, scale=np.array(0.001, np.float32), zero=np.array(0, np.int16))


@case.scenario(pair, symptom=SIXTEEN_BITS)
def minimal(trial: Trial) -> None:
    """A QuantizeLinear and a DequantizeLinear with an int16 zero point, at opset 11."""
    trial.assert_equal(trial.run(trial.model, ROWS)[0], ROWS, within=1, step=0.001)


@case.workaround(minimal, code=use_microsoft_domain)
def workaround_microsoft_domain(trial: Trial) -> None:
    """On 1.17 or later, switch to ONNX Runtime's own operators with `use_microsoft_domain`."""
    use_microsoft_domain(str(trial.model), str(trial.model))
    minimal.body(trial)
