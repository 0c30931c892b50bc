"""A float16 ConvTranspose goes wrong on WebGPU from its 2049th output on.

The kernel works out positions in the tensor's own type. Past 2048, float16 has no odd numbers, so
later outputs read a neighbour of their input. Models that make sound have outputs that long.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/28976",
    reported_on="1.32.0",
    runtime=("webgpu", "chromium"),
)

WRONG_POSITIONS = WrongNumbers(
    "outputs past the 2048th read the wrong input",
    judged="a kernel is at fault in ConvTranspose",
    given="float16",
)

KERNEL = np.array([1, -1], np.float16).reshape(1, 1, 1, 2)


@case.model()
def upsampling(path: Path) -> None:
    graph = """(float16[1,1,1,N] x) => (float16[1,1,1,M] y) {
        y = ConvTranspose<strides=[1,2]>(x, w)
    }"""
    save_graph(path, graph, w=KERNEL)


def assert_upsamples(trial: Trial, length: int) -> None:
    signal = (np.arange(length) % 7 + 1).astype(np.float16).reshape(1, 1, 1, -1)
    [actual] = trial.run(trial.model, signal)
    trial.assert_equal(actual, np.kron(signal, KERNEL), symptom=WRONG_POSITIONS)


def short_signal(trial: Trial) -> None:
    assert_upsamples(trial, 1024)


@case.scenario(upsampling, symptom=WRONG_POSITIONS, control=short_signal)
def minimal(trial: Trial) -> None:
    """A signal of 2048 samples becomes one of 4096. The control is half as long."""
    assert_upsamples(trial, 2048)
