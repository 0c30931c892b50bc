"""QuantizeLinear truncates float16 values instead of rounding them.

The CPU kernel for float16 casts the quotient straight to an integer, which cuts toward zero. The
float32 kernel rounds to the nearest, as ONNX specifies. The fix
(https://github.com/microsoft/onnxruntime/pull/32452) rounds before the cast.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Claim, Trial, WrongNumbers, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/22741",
    reported_on="1.16.0",
    claims=[
        Claim(
            said="The same operator is right in float32.",
            measured="True wherever the bug shows, and that is the control.",
        )
    ],
)

TRUNCATED = WrongNumbers("values are truncated instead of rounded")

VALUES = np.array([0.8, 1.7, -2.9, 3.1], np.float16)


@case.model()
def in_float16(path: Path) -> None:
    graph = "(float16[4] x) => (int8[4] y) { y = QuantizeLinear(x, scale, zero) }"
    save_graph(path, graph, opset=19, scale=np.float16(1), zero=np.int8(0))


@case.model()
def in_float32(path: Path) -> None:
    graph = """(float16[4] x) => (int8[4] y) {
        wide = Cast<to=1>(x)
        y = QuantizeLinear(wide, scale, zero)
    }"""
    save_graph(path, graph, opset=19, scale=np.float32(1), zero=np.int8(0))


@case.scenario(in_float16, symptom=TRUNCATED, control=in_float32)
def minimal(trial: Trial) -> None:
    """Quantize four float16 values at a scale of 1. The control casts them to float32 first."""
    [integers] = trial.run(trial.model, VALUES)
    trial.assert_equal(integers, [1, 2, -3, 3], step=1, symptom=TRUNCATED)


@case.workaround(minimal, model=in_float32)
def workaround_cast(trial: Trial) -> None:
    """Put a Cast to float32 before the QuantizeLinear, and make its scale float32 too."""
    minimal.body(trial)
