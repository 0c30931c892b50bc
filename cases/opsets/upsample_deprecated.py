"""The quantizer relabelled an old model as opset 11 without converting its Upsample nodes.

Quantized operators need opset 10 or later. The quantizer only changed the number in an older model,
and Upsample gave way to Resize in opset 10. Later releases convert the node too.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/9197", reported_on="1.9.0")

DEPRECATED = Raises(
    "InvalidGraph",
    "Op registered for Upsample is deprecated in domain_version of 11",
    when="the model loaded before it was quantized, and its opset was 9 or lower",
    given=("static", "dynamic"),
)

IMAGE = normal(1, 1, 2, 2, seed=1)
SCALES = np.array([1, 1, 2, 2], np.float32)


@case.model()
def opset_9(path: Path) -> None:
    graph = """(float[1,1,2,2] x) => (float[1,2,4,4] y) {
        features = Conv(x, w)
        y = Upsample(features, scales)
    }"""
    save_graph(path, graph, opset=9, w=normal(2, 1, 1, 1), scales=SCALES)


@case.model()
def opset_11(path: Path) -> None:
    graph = """(float[1,1,2,2] x) => (float[1,2,4,4] y) {
        features = Conv(x, w)
        y = Resize(features, roi, scales)
    }"""
    save_graph(path, graph, w=normal(2, 1, 1, 1), roi=np.zeros(0, np.float32), scales=SCALES)


@case.scenario(opset_9, symptom=DEPRECATED)
def minimal(trial: Trial) -> None:
    """A Conv and an Upsample at opset 9."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), IMAGE)


@case.workaround(minimal, model=opset_11)
def workaround_opset_11(trial: Trial) -> None:
    """Export the model at opset 11 or later, as with `opset_version=11`, and quantize that."""
    minimal.body(trial)
