"""This release loads models at opset 23, but has no QuantizeLinear kernel for that opset.

The float model runs, and the quantizer keeps its opset, so only the quantized model fails to load.
The report chose opset 23 for its Attention operator, which plays no part in the error.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/25932", reported_on=None)

NO_KERNEL = Raises(
    "NotImplemented",
    "Could not find an implementation for QuantizeLinear(23)",
    when="the node quantizes float32 to int8 or uint8",
)

IMAGE = normal(1, 3, 4, 4, seed=1)


def save_conv(path: Path, opset: int) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, opset=opset, w=normal(2, 3, 1, 1))


@case.model()
def opset_23(path: Path) -> None:
    save_conv(path, 23)


@case.model()
def opset_21(path: Path) -> None:
    save_conv(path, 21)


@case.scenario(opset_23, symptom=NO_KERNEL)
def minimal(trial: Trial) -> None:
    """Quantize one Conv at opset 23, in QDQ format."""
    trial.assert_close(trial.quantize_static([IMAGE], **QDQ_UINT8))


@case.workaround(minimal, model=opset_21)
def workaround_opset_21(trial: Trial) -> None:
    """Export the float model at opset 21, and quantize that."""
    minimal.body(trial)
