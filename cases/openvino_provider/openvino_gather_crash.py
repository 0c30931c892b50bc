"""OpenVINO crashes on a quantized Gather from a tensor that is joined to itself.

The process dies with no message. The float model runs there, and the quantized one on the CPU.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Crashes, Trial, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

CRASH = Crashes("SIGSEGV")


@case.model()
def doubled(path: Path) -> None:
    graph = """(float[1,8] x, int32[1] place) => (float[1,1] y) {
        twice = Concat<axis=1>(x, x)
        y = Gather<axis=-1>(twice, place)
    }"""
    save_graph(path, graph, opset=13)


@case.scenario(doubled, symptom=CRASH)
def minimal(trial: Trial) -> None:
    """A Concat and a Gather along the last axis, in the QDQ format."""
    batch = {"x": normal(1, 8), "place": np.array([11], np.int32)}
    with trial.unsupported_if("without quantizing any operator"):
        quantized = trial.quantize_static([batch], **QDQ_UINT8)
    trial.assert_close(quantized)
