"""A quantized Softmax of opset 11 is wrong on OpenVINO.

Before opset 13, a Softmax works on all the axes from its own on. Nothing raises, and the same node
at opset 13, which works on one, is right.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

WRONG = WrongNumbers(
    "a Softmax over several axes is wrong", judged="a kernel is at fault in Softmax"
)

SCORES = normal(1, 3, 2, 3)


@case.model()
def opset_11(path: Path) -> None:
    graph = "(float[1,3,2,3] x) => (float[1,3,2,3] y) { y = Softmax<axis=1>(x) }"
    save_graph(path, graph)


@case.model()
def opset_13(path: Path) -> None:
    graph = "(float[1,3,2,3] x) => (float[1,3,2,3] y) { y = Softmax<axis=1>(x) }"
    save_graph(path, graph, opset=13)


@case.scenario(opset_11, symptom=WRONG, control=opset_13)
def minimal(trial: Trial) -> None:
    """One Softmax along axis 1 of four. The control has opset 13."""
    with trial.unsupported_if("without quantizing any operator"):
        quantized = trial.quantize_static([SCORES], **QDQ_UINT8)
    trial.assert_close(quantized, symptom=WRONG)
