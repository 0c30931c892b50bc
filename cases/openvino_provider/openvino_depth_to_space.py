"""A quantized DepthToSpace after a Concat does not load on OpenVINO.

It says "Argument shapes are inconsistent". The float model loads there, and the quantized one on
the CPU. A quantized AveragePool with padding, before a Pad, gets the same message.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

INCONSISTENT = Raises(
    ("Fail", "RuntimeException"), "[OpenVINO-EP]...Argument shapes are inconsistent"
)


@case.model()
def shuffle(path: Path) -> None:
    graph = """(float[1,2,1,1] x) => (float[1,2,2,2] y) {
        deep = Concat<axis=1>(x, x, x, x)
        y = DepthToSpace<blocksize=2, mode="CRD">(deep)
    }"""
    save_graph(path, graph, opset=13)


@case.scenario(shuffle, symptom=INCONSISTENT)
def minimal(trial: Trial) -> None:
    """Four copies of an input whose zero point is not zero, in the QDQ format."""
    with trial.unsupported_if("without quantizing any operator"):
        quantized = trial.quantize_static([normal(1, 2, 1, 1) - 1], **QDQ_UINT8)
    trial.assert_close(quantized)
