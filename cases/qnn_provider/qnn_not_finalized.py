"""A model does not load on QNN: "Failed to finalize QNN graph", with a memory error.

The provider claims nodes that its compiler then cannot build, and by then it is too late to leave
them to the CPU. The message names no node, and memory has nothing to do with it: these models have
a few numbers. `quantrepro reduce --on qnn` finds the node in yours.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

NOT_FINALIZED = Raises("EPFail", "Failed to finalize QNN graph")


@case.model()
def division(path: Path) -> None:
    graph = """(float[1,4] x) => (float[1,4] y) {
        scaled = Div(x, divisor)
        y = MatMul(scaled, w)
    }"""
    save_graph(path, graph, opset=13, divisor=np.float32(0.25), w=normal(4, 4))


@case.model()
def rows_of_a_product(path: Path) -> None:
    graph = """(float[8,16] x) => (float[2,4] y) {
        product = MatMul(x, w)
        y = Gather(product, rows)
    }"""
    save_graph(path, graph, opset=13, w=normal(16, 4), rows=np.array([1, 2], np.int64))


@case.model()
def grouped_upsampling(path: Path) -> None:
    graph = "(float[1,6,1] x) => (float[1,12,1] y) { y = ConvTranspose<group=6, pads=[1,0]>(x, w) }"
    save_graph(path, graph, opset=13, w=normal(6, 2, 2))


@case.model()
def bounded_conv(path: Path) -> None:
    graph = """(float[1,1,1] x) => (float[1,1,1] y) {
        scaled = Mul(x, gain)
        bounded = Min(scaled, bound)
        y = Conv(bounded, w)
    }"""
    save_graph(path, graph, opset=13, gain=normal(1, 1), bound=-normal(1, 1), w=normal(1, 1, 1))


@case.scenario(division, symptom=NOT_FINALIZED)
def minimal(trial: Trial) -> None:
    """A Div by a constant, which stays in float between quantized nodes."""
    quantized = trial.quantize_static([normal(1, 4)], **QDQ_UINT8)
    trial.assert_close(quantized)


@case.scenario(rows_of_a_product, symptom=NOT_FINALIZED)
def dynamic(trial: Trial) -> None:
    """A MatMul and a Gather, after `quantize_dynamic`."""
    trial.assert_close(trial.quantize_dynamic(reduce_range=True), normal(8, 16))


@case.scenario(grouped_upsampling, symptom=NOT_FINALIZED)
def grouped(trial: Trial) -> None:
    """A 1-D ConvTranspose with groups, per channel."""
    with trial.unsupported_if("without quantizing any operator"):
        quantized = trial.quantize_static([normal(1, 6, 1)], per_channel=True, **QDQ_UINT8)
    trial.assert_close(quantized)


@case.scenario(bounded_conv, symptom=NOT_FINALIZED)
def minimum(trial: Trial) -> None:
    """A Min before a 1-D Conv."""
    quantized = trial.quantize_static([normal(1, 1, 1)], **QDQ_UINT8)
    trial.assert_close(quantized)
