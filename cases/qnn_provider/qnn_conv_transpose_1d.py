"""A 1-D ConvTranspose after a quantized MatMul is wrong on QNN.

The QOperator format leaves the ConvTranspose in float. QNN runs the float model rightly, and the
CPU provider the quantized one.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

WRONG = WrongNumbers(
    "the upsampled signal is wrong", judged="a kernel is at fault in ConvTranspose"
)

SIGNALS = [normal(1, 1, 1, seed=seed) for seed in range(4)]


@case.model()
def upsampling(path: Path) -> None:
    graph = """(float[1,1,1] x) => (float[1,3,3] y) {
        product = MatMul(x, gain)
        y = ConvTranspose<kernel_shape=[3], strides=[2]>(product, w)
    }"""
    save_graph(path, graph, opset=13, gain=normal(1, 1), w=normal(1, 3, 3))


@case.scenario(upsampling, symptom=WRONG)
def minimal(trial: Trial) -> None:
    """A MatMul and a ConvTranspose, in the QOperator format."""
    quantized = trial.quantize_static(SIGNALS, **{**QDQ_UINT8, "quant_format": "QOperator"})
    trial.assert_close(quantized, symptom=WRONG)
