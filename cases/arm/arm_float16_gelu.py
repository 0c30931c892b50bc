"""A float16 GELU does not load on ARM: "implemented only for the following types (tensor(float),)".

The optimizer fuses the five nodes of a GELU into one of ORT's own, which had only a float32
kernel. On x86 those nodes are turned to float32 before that, so the same file loads there.
"""

import math
from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/32386",
    reported_on="1.29.0",
    runtime="arm64",
)

NO_KERNEL = Raises(
    "NotImplemented",
    "Gelu...has been implemented only for the following types (tensor(float),)...tensor(float16)",
)

VALUES = np.array([[-2, -1, -0.5, 0, 0.5, 1, 2, 3]], np.float16)


@case.model()
def gelu(path: Path) -> None:
    graph = """(float16[1,8] x) => (float16[1,8] y) {
        scaled = Div(x, root_2)
        erf = Erf(scaled)
        gate = Add(erf, one)
        gated = Mul(x, gate)
        y = Mul(gated, half)
    }"""
    one = np.float16(1)
    save_graph(path, graph, opset=17, root_2=np.float16(2**0.5), one=one, half=np.float16(0.5))


def assert_gelu(trial: Trial, *, optimize: bool) -> None:
    expected = [[x / 2 * (1 + math.erf(x / 2**0.5)) for x in VALUES[0].tolist()]]
    trial.assert_equal(trial.run(trial.model, VALUES, optimize=optimize)[0], expected, within=0.01)


@case.scenario(gelu, symptom=NO_KERNEL)
def minimal(trial: Trial) -> None:
    """A GELU as PyTorch exports it, in float16."""
    assert_gelu(trial, optimize=True)


@case.workaround(minimal)
def workaround_no_optimization(trial: Trial) -> None:
    """Set the session's `graph_optimization_level` to `ORT_DISABLE_ALL`."""
    assert_gelu(trial, optimize=False)
