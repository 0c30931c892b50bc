"""A Conv's weights have a different zero point for each channel, which QLinearConv cannot run.

The CPU kernel took a scale for each channel but only one zero point. Per-channel weights that are
not symmetric have many. The quantizer writes them when `WeightSymmetric` is off, except in the
releases that ignore that option for per-channel int8 weights. The latest kernels take them.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/8890", reported_on="1.8.1")

MANY_ZERO_POINTS = Raises(
    ("InvalidArgument", "RuntimeException", "Fail"),
    (
        "QLinearConv : filter zero point must be constant",
        "QLinearConv : zero point of per-channel filter must be same",
    ),
)

IMAGE = normal(1, 3, 4, 4, seed=1)
# Seven-bit weights give the same sums with and without VNNI.
PER_CHANNEL = {
    **QDQ_UINT8,
    "quant_format": "QOperator",
    "weight_type": "QInt8",
    "per_channel": True,
    "reduce_range": True,
}


@case.model()
def conv(path: Path) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, opset=13, w=normal(2, 3, 1, 1))


def quantize(trial: Trial, symmetric: bool) -> None:
    extra = {"WeightSymmetric": symmetric}
    trial.assert_close(trial.quantize_static([IMAGE], **PER_CHANNEL, extra_options=extra))


@case.scenario(conv, symptom=MANY_ZERO_POINTS)
def minimal(trial: Trial) -> None:
    """One Conv in QOperator format, with per-channel int8 weights and `WeightSymmetric` off."""
    quantize(trial, symmetric=False)


@case.workaround(minimal)
def workaround_symmetric(trial: Trial) -> None:
    """Quantize with `weight_type=QuantType.QInt8, extra_options={"WeightSymmetric": True}`."""
    quantize(trial, symmetric=True)
