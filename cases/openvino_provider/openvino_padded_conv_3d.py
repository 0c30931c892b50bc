"""A quantized 3-D Conv with padding and strides is wrong on OpenVINO.

Its kernel is 1×1×1, so there is no sum to saturate. The CPU provider runs the same file as ONNX
specifies it.
"""

from pathlib import Path

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

WRONG = WrongNumbers(
    "a padded 3-D convolution is wrong", judged="a kernel is at fault in Conv", given="rank=5"
)

VOLUME = normal(1, 1, 3, 1, 4)


@case.model()
def conv(path: Path) -> None:
    graph = """(float[1,1,3,1,4] x) => (float[1,3,2,1,3] y) {
        y = Conv<pads=[0,0,1,0,0,0], strides=[2,2,2]>(x, w)
    }"""
    save_graph(path, graph, opset=13, w=normal(3, 1, 1, 1, 1))


@case.scenario(conv, symptom=WRONG)
def minimal(trial: Trial) -> None:
    """One Conv, with uint8 activations and int8 weights."""
    quantized = trial.quantize_static(
        [VOLUME], quant_format="QDQ", activation_type="QUInt8", weight_type="QInt8"
    )
    trial.assert_close(quantized, symptom=WRONG)
