"""A float16 model that is right on x86 gives infinity or NaN on ARM.

A value between its nodes is too large for float16. Where ORT has no float16 kernels, it computes
a whole run of such nodes in float32, which hides that. Newer releases have those kernels for ARM
cores with half-precision instructions, and there the value really overflows.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/32600",
    reported_on="1.24.1",
    runtime=("arm64", "webgpu", "chromium", "qnn"),
    limit="design",
)

OVERFLOWS = WrongNumbers("a value between two nodes overflows float16")


@case.model()
def residual(path: Path) -> None:
    graph = """(float16[8] x) => (float16[8] y) {
        large = Mul(x, up)
        sum = Add(large, large)
        y = Mul(sum, down)
    }"""
    up, down = np.full(8, 40, np.float16), np.full(8, 1 / 64, np.float16)
    save_graph(path, graph, opset=17, up=up, down=down)


def assert_scales(trial: Trial, value: float) -> None:
    [actual] = trial.run(trial.model, np.full(8, value, np.float16))
    trial.assert_equal(actual, np.full(8, value * 80 / 64), within=2, symptom=OVERFLOWS)


def small_values(trial: Trial) -> None:
    assert_scales(trial, 100)


@case.scenario(residual, symptom=OVERFLOWS, control=small_values)
def minimal(trial: Trial) -> None:
    """A sum reaches 80000 on its way to 1250. In the control it reaches 8000."""
    assert_scales(trial, 1000)
