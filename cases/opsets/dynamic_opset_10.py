"""Dynamic quantization at opset 10 gives wrong results for an input whose values have one sign.

Opset 10 has no DynamicQuantizeLinear, so `_get_dynamic_input_quantization_params_uint8` builds it
from ReduceMin, ReduceMax and arithmetic. Unlike the operator, that does not widen the range to
include zero. For a positive input the zero point is then negative, and does not survive its Cast to
uint8. The quantizer's warning about opset 10 speaks only of speed. No report found.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None, may_refuse=True)

ZERO_LEFT_OUT = WrongNumbers(
    "the range of a dynamically quantized input leaves out zero",
    judged="the quantizer or a kernel is at fault in ...",
    given=("dynamic", "opset=10"),
)
ARGUMENT_MISSING = Raises(
    "TypeError",
    "_get_dynamic_input_quantization_params_uint8() missing 1 required",
    given="dynamic",
    means="For a model below opset 11, the quantizer calls one of its own functions with an "
    "argument missing.",
)

ROWS = normal(8, 8, seed=1)


def save_matmul(path: Path, opset: int) -> None:
    graph = "(float[8,8] x) => (float[8,8] y) { y = MatMul(x, w) }"
    save_graph(path, graph, opset=opset, w=normal(8, 8))


@case.model()
def opset_10(path: Path) -> None:
    save_matmul(path, 10)


@case.model()
def opset_11(path: Path) -> None:
    save_matmul(path, 11)


def both_signs(trial: Trial) -> None:
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS, symptom=ZERO_LEFT_OUT)


@case.scenario(opset_10, symptom=ZERO_LEFT_OUT, control=both_signs)
def minimal(trial: Trial) -> None:
    """One MatMul, on values of 2 and more. The control's have both signs."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8")
    trial.assert_close(quantized, 2 + abs(ROWS), symptom=ZERO_LEFT_OUT)


@case.workaround(minimal, model=opset_11)
def workaround_opset_11(trial: Trial) -> None:
    """Export the model at opset 11 or later before you quantize it."""
    minimal.body(trial)
