"""A float16 Conv loses its bias on ARM.

On a core with half-precision instructions, the convolution returned its product and never added
the bias. Older cores compute in float32, and were right.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Trial, WrongNumbers, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/18992",
    reported_on="1.17.3",
    runtime="arm64",
)

BIAS_LOST = WrongNumbers(
    "the bias is not added", judged="a kernel is at fault in Conv", given="float16"
)

ONE = np.ones((1, 1, 1, 1), np.float16)


@case.model()
def conv(path: Path) -> None:
    graph = "(float16[1,1,1,1] x) => (float16[1,1,1,1] y) { y = Conv(x, w, b) }"
    save_graph(path, graph, w=2 * ONE, b=np.array([3], np.float16))


@case.scenario(conv, symptom=BIAS_LOST)
def minimal(trial: Trial) -> None:
    """1 × 2 + 3, as a Conv."""
    trial.assert_equal(trial.run(trial.model, ONE)[0], 5 * ONE, symptom=BIAS_LOST)
