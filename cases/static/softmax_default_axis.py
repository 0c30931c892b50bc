"""In QOperator format, a Softmax below opset 13 that names no axis is taken over the wrong one.

Its default axis is 1 up to opset 12, and -1 from opset 13. `QLinearSoftmax.quantize` copies only
the attributes that the node spells out, and QLinearSoftmax has a default of -1 at any opset. The
two differ for an input of three axes or more. No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

WRONG_AXIS = WrongNumbers(
    "a Softmax is taken over the last axis instead of its default",
    judged="a kernel is at fault in Softmax",
    given="quant_format=QOperator",
)

ROWS = normal(2, 3, 8, seed=1)


def save_softmax(path: Path, softmax: str) -> None:
    # The MatMul leaves something to quantize where the Softmax stays in float.
    graph = f"""(float[2,3,8] x) => (float[2,3,4] y) {{
        scores = MatMul(x, w)
        y = {softmax}(scores)
    }}"""
    save_graph(path, graph, w=normal(8, 4, scale=0.3))


@case.model()
def default_axis(path: Path) -> None:
    save_softmax(path, "Softmax")


@case.model()
def explicit_axis(path: Path) -> None:
    save_softmax(path, "Softmax<axis=1>")


@case.scenario(default_axis, symptom=WRONG_AXIS)
def minimal(trial: Trial) -> None:
    """MatMul, then a Softmax of three axes, at opset 11."""
    quantized = trial.quantize_static([ROWS], **{**QDQ_UINT8, "quant_format": "QOperator"})
    trial.assert_close(quantized, symptom=WRONG_AXIS)


@case.workaround(minimal, model=explicit_axis)
def workaround_explicit_axis(trial: Trial) -> None:
    """Give the Softmax node the attribute `axis=1` before you quantize."""
    minimal.body(trial)
