"""In QOperator format, a per-channel Conv gets int8 weights whatever `weight_type` says.

With `per_channel`, `QLinearConv.quantize` passes a fixed INT8 to `quantize_weight_per_channel`, and
gives no warning. That matters on x86 CPUs without VNNI, where uint8 weights are a way around
`saturated_sums`. No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, IgnoresOption, Trial, normal, save_graph

case = Case(url=None, reported_on=None, may_refuse=True)

INT8_WEIGHTS = IgnoresOption("weight_type", "the weights of QLinearConv have another type")

IMAGE = normal(1, 3, 4, 4, seed=1)
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


@case.model()
def conv(path: Path) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, w=normal(2, 3, 1, 1))


def quantize(trial: Trial, *, per_channel: bool) -> None:
    quantized = trial.quantize_static([IMAGE], per_channel=per_channel, **QOPERATOR)
    trial.assert_honours(quantized, "weight_type")
    with trial.unsupported_if("filter zero point must be a scalar"):  # no per-channel kernel
        trial.assert_close(quantized)


@case.scenario(conv, symptom=INT8_WEIGHTS)
def minimal(trial: Trial) -> None:
    """One Conv, with `weight_type=QUInt8` and `per_channel=True`."""
    quantize(trial, per_channel=True)


@case.workaround(minimal)
def workaround_per_tensor(trial: Trial) -> None:
    """Pass `per_channel=False` to `quantize_static`."""
    quantize(trial, per_channel=False)
