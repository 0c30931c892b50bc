"""With `DedicatedQDQPair`, the quantizer gives all the QuantizeLinear nodes of a tensor one name.

The option, which is meant for TensorRT, gives each reader of a tensor its own QuantizeLinear and
DequantizeLinear. Their outputs got a suffix and the nodes did not, so the model did not load.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/14142", reported_on="1.13.1")

SAME_NAME = Raises(
    "Fail",
    "two nodes with same node name (..._QuantizeLinear)",
    when="you set `DedicatedQDQPair` in `extra_options`",
    given="quant_format=QDQ",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def two_readers(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,4] query, float[4,4] key) {
        query = MatMul(x, v)
        key = MatMul(x, w)
    }"""
    save_graph(path, graph, v=normal(8, 4), w=normal(8, 4, seed=2))


def quantize(trial: Trial) -> Path:
    return trial.quantize_static([ROWS], **QDQ_UINT8, extra_options={"DedicatedQDQPair": True})


@case.scenario(two_readers, symptom=SAME_NAME)
def minimal(trial: Trial) -> None:
    """Two MatMuls read one input."""
    trial.assert_close(quantize(trial))


def number_nodes(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    for number, node in enumerate(model.graph.node):
        node.name = f"{node.name}_{number}"
    onnx.save(model, target)


@case.workaround(minimal, code=number_nodes)
def workaround_number_nodes(trial: Trial) -> None:
    """Give each node of the quantized model a name of its own with `number_nodes`."""
    number_nodes(str(quantize(trial)), "numbered.onnx")
    trial.assert_close(Path("numbered.onnx"))
