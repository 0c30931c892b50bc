"""The quantizer copies an LSTM's `layout` attribute to an operator that does not have it.

LSTM has had the attribute since opset 14, and DynamicQuantizeLSTM never got it. An exporter may
write the default of 0, and graph optimization writes it into every model that it saves. The
quantizer optimized the model first by default until that step moved to `quant_pre_process`.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/15465", reported_on="1.14.1")

NO_LAYOUT = Raises(
    "InvalidGraph", "Unrecognized attribute: layout for operator DynamicQuantizeLSTM"
)

STEPS = normal(3, 1, 8, seed=1)


def drop_default_layout(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    for node in model.graph.node:
        if node.op_type == "DynamicQuantizeLSTM":
            for attribute in list(node.attribute):
                if attribute.name == "layout" and attribute.i == 0:
                    node.attribute.remove(attribute)
    onnx.save(model, target)


@case.model()
def lstm(path: Path) -> None:
    graph = "(float[3,1,8] x) => (float[3,1,1,4] y) { y = LSTM<hidden_size=4, layout=0>(x, w, r) }"
    weights = {"w": normal(1, 16, 8, scale=0.3), "r": normal(1, 16, 4, seed=2, scale=0.3)}
    save_graph(path, graph, weights, opset=14)


@case.scenario(lstm, symptom=NO_LAYOUT)
def minimal(trial: Trial) -> None:
    """One LSTM at opset 14, with `layout=0`."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), STEPS)


@case.workaround(minimal, code=drop_default_layout)
def workaround_drop_layout(trial: Trial) -> None:
    """Remove the attribute from the quantized model with `drop_default_layout`."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8")
    drop_default_layout(str(quantized), str(quantized))
    trial.assert_close(quantized, STEPS)
