"""A Conv with uint8 weights may not load on OpenVINO: "No suitable implementations".

It happens where each group has one input channel, as in a depthwise Conv. The same Conv loads with
int8 weights.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

NO_KERNEL = Raises(("Fail", "RuntimeException"), "[OpenVINO-EP]...No suitable implementations")

IMAGE = normal(1, 16, 1, 1)


@case.model()
def depthwise(path: Path) -> None:
    graph = """(float[1,16,1,1] x) => (float[1,16,3,3] y) {
        y = Conv<group=16, pads=[1,1,1,1]>(x, w)
    }"""
    save_graph(path, graph, opset=13, w=abs(normal(16, 1, 1, 1)))


@case.scenario(depthwise, symptom=NO_KERNEL)
def minimal(trial: Trial) -> None:
    """Sixteen groups of one channel."""
    quantized = trial.quantize_static([IMAGE], **QDQ_UINT8)
    trial.assert_close(quantized)


@case.workaround(minimal)
def workaround_int8_weights(trial: Trial) -> None:
    """Pass `weight_type=QuantType.QInt8` and `reduce_range=True`."""
    minimal.body(trial.using(weight_type="QInt8", reduce_range=True))
