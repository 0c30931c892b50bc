"""`import onnxruntime` dies of an illegal instruction on a Raspberry Pi 4.

One release's wheel for ARM uses, as it loads, an instruction that older cores such as the
Cortex-A72 do not have. No model is needed, and any other release loads.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Crashes, Trial, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/23957",
    reported_on="1.21.0",
    runtime="arm64:cortex-a72",
)

DIES_AT_IMPORT = Crashes("SIGILL", given="as it starts")


@case.model()
def one_node(path: Path) -> None:
    graph = "(uint8[2] x) => (float[2] y) { y = DequantizeLinear(x, scale) }"
    save_graph(path, graph, scale=np.float32(2))


@case.scenario(one_node, symptom=DIES_AT_IMPORT)
def minimal(trial: Trial) -> None:
    """Any model, since ORT has to be imported first."""
    trial.assert_equal(trial.run(trial.model, np.array([1, 2], np.uint8))[0], [2, 4])
