"""A model does not load on QNN: "Failed to compose Qnn graph".

The provider claims a node, and then cannot add it to its graph. By then it is too late to leave it
to the CPU. The message names no node, and `quantrepro reduce --on qnn` finds it.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

NOT_COMPOSED = Raises("EPFail", "Failed to compose Qnn graph")


@case.model()
def upsampling(path: Path) -> None:
    graph = """(float[1,1,1,1] x) => (float[1,1,3,3] y) {
        product = MatMul(x, w)
        sum = Add(product, b)
        y = ConvTranspose<dilations=[2,2], strides=[2,2], pads=[1,1,0,0], output_padding=[1,1]>(
            sum, kernel
        )
    }"""
    save_graph(path, graph, opset=13, w=normal(1, 1), b=normal(1), kernel=normal(1, 1, 2, 2))


@case.scenario(upsampling, symptom=NOT_COMPOSED)
def minimal(trial: Trial) -> None:
    """A MatMul and an Add that stay in float, before a quantized ConvTranspose."""
    with trial.unsupported_if("without quantizing any operator"):
        quantized = trial.quantize_static(
            [normal(1, 1, 1, 1)], op_types_to_quantize=["ConvTranspose"], **QDQ_UINT8
        )
    trial.assert_close(quantized)
