"""With int8 activations in QOperator format, a Resize with `antialias` gives wrong results.

`QResize.quantize` makes the Resize run on the integers themselves. The CPU kernel's antialiasing
filter is right for uint8, and wrong for int8, in both linear and cubic mode.
"""

from pathlib import Path

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

WRONG_FILTER = WrongNumbers("a Resize with antialias is wrong for int8")

IMAGE = normal(1, 3, 8, 8, seed=1)


@case.model()
def smaller(path: Path) -> None:
    graph = """(float[1,3,8,8] x) => (float[1,2,4,4] y) {
        features = Conv(x, w)
        y = Resize<mode="linear", antialias=1>(features, , , sizes)
    }"""
    save_graph(path, graph, opset=18, w=normal(2, 3, 1, 1), sizes=[1, 2, 4, 4])


def quantize(trial: Trial, activation_type: str = "QUInt8") -> None:
    quantized = trial.quantize_static(
        [IMAGE],
        quant_format="QOperator",
        activation_type=activation_type,
        weight_type="QInt8",
        reduce_range=True,  # seven-bit weights give the same sums with and without VNNI
    )
    trial.assert_close(quantized, symptom=WRONG_FILTER)


@case.scenario(smaller, symptom=WRONG_FILTER, control=quantize)
def minimal(trial: Trial) -> None:
    """A Conv, then a Resize to half the size. The control has uint8 activations."""
    quantize(trial, "QInt8")


@case.workaround(minimal)
def workaround_uint8(trial: Trial) -> None:
    """Pass `activation_type=QuantType.QUInt8` to `quantize_static`."""
    quantize(trial)
