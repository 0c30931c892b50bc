"""A quantized normalization is wrong on OpenVINO if one of its gains is negative.

A LayerNormalization has it if it has no bias, with any 8-bit types, and so do some forms of
InstanceNormalization and EmbedLayerNormalization. Nothing raises, and positive gains are right.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

WRONG = WrongNumbers(
    "a negative gain is misapplied", judged="a kernel is at fault in ...Normalization"
)

GRAPH = "(float[4,8] x) => (float[4,8] y) { y = LayerNormalization(x, gain) }"


@case.model()
def mixed_gains(path: Path) -> None:
    save_graph(path, GRAPH, opset=17, gain=normal(8))


@case.model()
def positive_gains(path: Path) -> None:
    save_graph(path, GRAPH, opset=17, gain=abs(normal(8)))


@case.scenario(mixed_gains, symptom=WRONG, control=positive_gains)
def minimal(trial: Trial) -> None:
    """One LayerNormalization in the QDQ format. The control's gains are positive."""
    with trial.unsupported_if("without quantizing any operator"):
        quantized = trial.quantize_static([normal(4, 8)], **QDQ_UINT8)
    trial.assert_close(quantized, symptom=WRONG)
