"""A quantized model with a Clip that has no bounds is wrong on OpenVINO.

Symmetric activations make the quantizer keep the Clip. Nothing raises, and the CPU provider runs
the same file as ONNX specifies it.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

WRONG = WrongNumbers(
    "the values after a Clip are wrong",
    judged="a kernel is at fault in QuantizeLinear",
    given="near Clip",
)

ROW = np.ones(1, np.float32)


@case.model()
def clip(path: Path) -> None:
    graph = """(float[1] x) => (float[2] y) {
        wide = MatMul(x, w)
        some = GatherElements(wide, places)
        y = Clip(some)
    }"""
    save_graph(path, graph, opset=13, w=normal(1, 22), places=np.array([21, 10], np.int64))


@case.scenario(clip, symptom=WRONG)
def minimal(trial: Trial) -> None:
    """A Clip after a GatherElements, with `ActivationSymmetric`."""
    quantized = trial.quantize_static(
        [ROW], extra_options={"ActivationSymmetric": True}, **QDQ_UINT8
    )
    trial.assert_close(quantized, symptom=WRONG)
