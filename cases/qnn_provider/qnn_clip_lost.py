"""QNN ignores a Clip that stands before a QuantizeLinear.

It is right to fold the two where the range of the levels already ends at the bounds. Here that
range is wider, as symmetric activations make it, and the values below the bound come through.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

BOUND_LOST = WrongNumbers(
    "values pass the Clip's bound",
    judged="a kernel is at fault in QuantizeLinear",
    given="near Clip",
)


@case.model()
def clipped_sum(path: Path) -> None:
    graph = """(float[1,2,1] x) => (float[1,2,8] y) {
        sum = Add(x, b)
        y = Clip(sum, least)
    }"""
    save_graph(path, graph, opset=13, b=normal(8), least=np.float32(0.5))


@case.scenario(clipped_sum, symptom=BOUND_LOST)
def minimal(trial: Trial) -> None:
    """An Add and a Clip from 0.5, with `ActivationSymmetric`."""
    column, symmetric = np.array([[[1], [-1]]], np.float32), {"ActivationSymmetric": True}
    quantized = trial.quantize_static([column], extra_options=symmetric, **QDQ_UINT8)
    trial.assert_close(quantized, symptom=BOUND_LOST)
