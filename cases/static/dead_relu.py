"""With int8 activations, a Relu that gave only zeros in calibration lets negative values pass.

The quantizer removes a Relu, and leaves the clamping to a range whose lowest level stands for zero.
For a range of no width, `compute_scale_zp` falls back on a scale of 1 and a zero point of 0. That
is the lowest level of uint8, but the middle of int8. So a gate that stayed shut on the calibration
data is wrong on that very data.
"""

from pathlib import Path
from typing import Any, Dict

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

NO_RELU = WrongNumbers(
    "a Relu is removed although its range has no width",
    judged="the quantizer is at fault in Relu: the node is lost",
    given=(
        *("quant_format=QDQ", "activation_type=QInt8", "no ActivationSymmetric"),
        *("no CalibTensorRangeSymmetric", "no OpTypesToExcludeOutputQuantization"),
    ),
)

IMAGE = abs(normal(1, 3, 4, 4, seed=1))
# Seven-bit weights give the same sums with and without VNNI.
INT8: Dict[str, Any] = {"activation_type": "QInt8", "weight_type": "QInt8", "reduce_range": True}


@case.model()
def shut_gate(path: Path) -> None:
    graph = """(float[1,3,4,4] x) => (float[1,3,4,4] y) {
        negative = Conv(x, w)
        zeros = Relu(negative)
        y = Add(zeros, x)
    }"""
    save_graph(path, graph, w=-abs(normal(3, 3, 1, 1)))


def quantize(trial: Trial, quant_format: str = "QDQ", **options: Any) -> None:
    quantized = trial.quantize_static([IMAGE], quant_format=quant_format, **{**INT8, **options})
    trial.assert_close(quantized, symptom=NO_RELU)


def uint8(trial: Trial) -> None:
    quantize(trial, activation_type="QUInt8")


@case.scenario(shut_gate, symptom=NO_RELU, control=uint8)
def minimal(trial: Trial) -> None:
    """A residual block whose Conv gives only negative values. The control has uint8 activations."""
    quantize(trial)


@case.scenario(shut_gate, symptom=NO_RELU)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format."""
    quantize(trial, "QOperator")


@case.workaround(minimal)
def workaround_uint8(trial: Trial) -> None:
    """Pass `activation_type=QuantType.QUInt8` to `quantize_static`."""
    uint8(trial)
