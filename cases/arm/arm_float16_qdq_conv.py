"""A float16 QDQ Conv does not load on ARM: a scale of QLinearConv "is invalid".

The optimizer fuses the Conv into a QLinearConv, which takes no float16 scales. The same file loads
on x86.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="arm64")

HALF_SCALE = Raises(
    "InvalidGraph",
    "Type 'tensor(float16)' of input parameter (...) of operator (QLinearConv)",
    when="the model is in the QDQ format, and loads on x86",
)

SIGNAL = normal(1, 5, 4).astype(np.float16)


@case.model()
def depthwise(path: Path) -> None:
    graph = """(float16[1,5,4] x) => (float16[1,5,6] y) {
        y = Conv<group=5, pads=[1,1]>(x, w)
    }"""
    save_graph(path, graph, opset=19, w=abs(normal(5, 1, 1)).astype(np.float16))


@case.scenario(depthwise, symptom=HALF_SCALE)
def minimal(trial: Trial) -> None:
    """A depthwise 1-D Conv in float16, quantized statically."""
    with trial.unsupported_if("without quantizing any operator"):
        quantized = trial.quantize_static([SIGNAL], **QDQ_UINT8)
    trial.assert_close(quantized)
