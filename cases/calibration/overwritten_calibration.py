"""Histogram calibration measures inputs whose memory has since been overwritten.

The calibrator makes the model's input one of its outputs, and keeps every batch's outputs until the
reader is done. For such an output ORT returned a view of the caller's array instead of a copy. So a
reader that lets go of a batch, or fills the same array again, changes what was collected. The fix
copies those outputs in the calibrator.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/pull/21972", reported_on="1.19.0")

OVERWRITTEN = WrongNumbers("the input's range comes from overwritten memory")

# With no negative value to measure, the percentile bug of 1.10.0 stays out of this.
BATCHES = [abs(normal(16, 8, seed=seed, scale=scale)) for seed, scale in enumerate([10, 1, 1])]


@case.model()
def matmul(path: Path) -> None:
    graph = """(float[16,8] x) => (float[16,4] y) {
        product = MatMul(x, w)
        y = Neg(product)
    }"""
    save_graph(path, graph, w=abs(normal(8, 4, seed=3)))


def calibrate(trial: Trial, arrays: int) -> None:
    """Read each batch, only when it is asked for, into the next of so many arrays."""
    buffers = np.empty((arrays, 16, 8), np.float32)
    reader = (np.positive(batch, out=buffers[n % arrays]) for n, batch in enumerate(BATCHES))
    quantized = trial.quantize_static(reader, calibrate_method="Percentile", **QDQ_UINT8)
    trial.assert_close(quantized, BATCHES[0], symptom=OVERWRITTEN)


def an_array_each(trial: Trial) -> None:
    calibrate(trial, arrays=len(BATCHES))


@case.scenario(matmul, symptom=OVERWRITTEN, control=an_array_each)
def minimal(trial: Trial) -> None:
    """Three batches in one array, the first ten times wider. The control has an array for each."""
    calibrate(trial, arrays=1)


@case.workaround(minimal)
def workaround_keep_batches(trial: Trial) -> None:
    """Give each calibration batch an array of its own, and keep them all until calibration ends."""
    an_array_each(trial)
