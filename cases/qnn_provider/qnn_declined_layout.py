"""A model does not load on QNN: a node "was inserted using the NHWC format" and not selected.

The provider first accepts the node, and has ORT put its channels last. Then it looks again and
declines it, which leaves a node that no provider can run. The thread has the message for a Conv,
and does not say which form of it. Older builds of the provider keep this Conv, and get it wrong.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, WrongNumbers, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/21048", reported_on="1.32.0", runtime="qnn"
)

DECLINED = Raises("Fail", "was inserted using the NHWC format as requested by QNNExecutionProvider")
KEPT_AND_WRONG = WrongNumbers("a Conv with computed weights is kept, and is wrong")

IMAGE = normal(1, 1, 4, 4)


@case.model()
def computed_weights(path: Path) -> None:
    graph = """(float[1,1,4,4] x, float[1,1,1,1] w, float[1] b) => (float[1,1,4,5] y) {
        y = Conv<pads=[0,1,0,0]>(x, w, b)
    }"""
    save_graph(path, graph, opset=13)


@case.scenario(computed_weights, symptom=DECLINED | KEPT_AND_WRONG)
def minimal(trial: Trial) -> None:
    """A Conv whose weight and bias are inputs."""
    quantized = trial.quantize_static(
        [{"x": IMAGE, "w": normal(1, 1, 1, 1), "b": normal(1)}], **QDQ_UINT8
    )
    trial.assert_close(quantized, symptom=KEPT_AND_WRONG)
