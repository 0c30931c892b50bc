"""The quantizer turns a Gemm into a MatMul after calibration, which had passed over the Gemm.

Calibration measures the tensors around the types that can be quantized, and Gemm was not among
them. The MatMul that takes its place then has no ranges. A classifier's last layer is such a Gemm.
"""

from pathlib import Path
from typing import Any, Dict

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/6702", reported_on="1.6.0")

NO_RANGE = Raises(
    "ValueError",
    "Quantization parameters are not specified for param",
    inside="_get_quantize_input_nodes",
    given="static",
    when="the tensor in the message is the input of a Gemm, such as a fully connected layer",
)

IMAGE = normal(1, 2, 4, 4, seed=1)
UINT8: Dict[str, Any] = {
    "quant_format": "QOperator",
    "activation_type": "QUInt8",
    "weight_type": "QUInt8",
}


@case.model()
def classifier(path: Path) -> None:
    graph = """(float[1,2,4,4] x) => (float[1,4] y) {
        features = Conv(x, w)
        flat = Flatten(features)
        y = Gemm<transB=1>(flat, v, b)
    }"""
    save_graph(path, graph, w=normal(2, 2, 1, 1), v=normal(4, 32), b=normal(4))


@case.scenario(classifier, symptom=NO_RANGE)
def minimal(trial: Trial) -> None:
    """Conv, Flatten and Gemm."""
    trial.assert_close(trial.quantize_static([IMAGE], **UINT8))


@case.workaround(minimal)
def workaround_only_conv(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["Conv"]` to `quantize_static`."""
    trial.assert_close(trial.quantize_static([IMAGE], op_types_to_quantize=["Conv"], **UINT8))
