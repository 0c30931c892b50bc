"""A quantized AveragePool that counts its padding is wrong on OpenVINO.

Nothing raises, and the CPU provider runs the same file as ONNX specifies it. Without
`count_include_pad`, OpenVINO is right too.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

WRONG = WrongNumbers(
    "an average over padding is wrong",
    judged="a kernel is at fault in AveragePool",
    given="count_include_pad",
)

SIGNAL = normal(2, 2, 1)


@case.model()
def pooling(path: Path) -> None:
    graph = """(float[2,2,1] x) => (float[2,2,4] y) {
        wide = MatMul(x, w)
        y = AveragePool<count_include_pad=1, kernel_shape=[2], pads=[1,0], strides=[2]>(wide)
    }"""
    save_graph(path, graph, opset=13, w=-abs(normal(1, 7)))


@case.scenario(pooling, symptom=WRONG)
def minimal(trial: Trial) -> None:
    """A 1-D AveragePool with padding on one side."""
    quantized = trial.quantize_static([SIGNAL], **QDQ_UINT8)
    trial.assert_close(quantized, symptom=WRONG)
