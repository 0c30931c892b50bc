"""This release loads models at opset 28, but has no QuantizeLinear kernel for that opset.

The float model runs, and the quantizer keeps its opset, so only the quantized model fails to load.
`onnx.helper.make_model` writes the newest opset unless it is told another. No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NO_KERNEL = Raises("NotImplemented", "Could not find an implementation for QuantizeLinear(28)")

IMAGE = normal(1, 3, 4, 4, seed=1)


def save_conv(path: Path, opset: int) -> None:
    graph = "(float[1,3,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, opset=opset, w=normal(2, 3, 1, 1))


@case.model()
def opset_28(path: Path) -> None:
    save_conv(path, 28)


@case.model()
def opset_21(path: Path) -> None:
    save_conv(path, 21)


@case.scenario(opset_28, symptom=NO_KERNEL, control=opset_21)
def minimal(trial: Trial) -> None:
    """Quantize one Conv at opset 28, in QDQ format. The control has opset 21."""
    trial.assert_close(trial.quantize_static([IMAGE], **QDQ_UINT8))


@case.scenario(opset_28, symptom=NO_KERNEL, control=opset_21)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format."""
    minimal.body(trial.using(quant_format="QOperator"))


@case.workaround(minimal, model=opset_21)
def workaround_opset_21(trial: Trial) -> None:
    """Export the float model at opset 21, and quantize that."""
    minimal.body(trial)
