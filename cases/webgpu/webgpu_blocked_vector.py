"""DequantizeLinear of a vector ignores its block size on WebGPU.

With an input of one axis, the kernel takes the scales to be one for each element. So every element
gets the scale at its own index, and most of those lie past the end of the scales.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/32730",
    reported_on="1.31.1",
    runtime=("webgpu", "chromium"),
)

BLOCKS_IGNORED = WrongNumbers(
    "a vector's blocks get the wrong scales",
    judged="a kernel is at fault in DequantizeLinear",
    given=("block_size", "rank=1"),
)

LEVELS, SCALES = np.arange(1, 13, dtype=np.int8), np.array([1, 2, 4], np.float32)


@case.model()
def vector(path: Path) -> None:
    graph = "(int8[12] x) => (float[12] y) { y = DequantizeLinear<axis=0, block_size=4>(x, s) }"
    save_graph(path, graph, opset=21, s=SCALES)


@case.model()
def column(path: Path) -> None:
    graph = "(int8[12,1] x) => (float[12,1] y) { y = DequantizeLinear<axis=0, block_size=4>(x, s) }"
    save_graph(path, graph, opset=21, s=SCALES[:, None])


@case.scenario(vector, symptom=BLOCKS_IGNORED)
def minimal(trial: Trial) -> None:
    """Twelve levels, in three blocks of four."""
    [actual] = trial.run(trial.model, LEVELS)
    trial.assert_equal(actual, LEVELS * SCALES.repeat(4), symptom=BLOCKS_IGNORED)


@case.workaround(minimal, model=column)
def workaround_second_axis(trial: Trial) -> None:
    """Give the levels and their scales a second axis, of length 1."""
    [actual] = trial.run(trial.model, LEVELS[:, None])
    trial.assert_equal(actual.ravel(), LEVELS * SCALES.repeat(4), symptom=BLOCKS_IGNORED)
