"""A dynamically quantized Conv does not load on OpenVINO: "the graph is not acyclic".

The provider leaves ConvInteger to the CPU, and makes one node of those before and after it. That
node both feeds the ConvInteger and waits for it. The model itself has no cycle.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

CYCLE = Raises(
    "Fail",
    "the graph is not acyclic",
    given="dynamic",
    when="the model runs on the CPU provider, and fails on OpenVINO",
)

IMAGE = normal(1, 1, 4, 4)


@case.model()
def conv(path: Path) -> None:
    graph = "(float[1,1,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, opset=13, w=normal(2, 1, 1, 1))


@case.scenario(conv, symptom=CYCLE)
def minimal(trial: Trial) -> None:
    """One Conv, after `quantize_dynamic`."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), IMAGE)


@case.workaround(minimal)
def workaround_static(trial: Trial) -> None:
    """Call `quantize_static` instead, in the QDQ format."""
    quantized = trial.quantize_static([IMAGE], quant_format="QDQ", reduce_range=True)
    trial.assert_close(quantized)
