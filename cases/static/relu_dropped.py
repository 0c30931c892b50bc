"""Static quantization with symmetric activations drops a Relu.

The quantizer removes a Relu that follows a quantized operator, and leaves the clamping to that
operator's output range, which starts at zero. `ActivationSymmetric` mirrors the range around zero,
so negative values pass. The fix keeps the Relu when activations are symmetric, but not when
`CalibTensorRangeSymmetric` mirrors the range.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Claim, Trial, WrongNumbers, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/9425",
    reported_on="1.9.0",
    claims=[
        Claim(
            said="Symmetric activations give wrong results even with uint8.",
            measured="True on 1.9.0 to 1.11.1.",
        )
    ],
)

NO_RELU = WrongNumbers(
    "negative values pass where the Relu was",
    judged="the quantizer is at fault in Relu: the node is lost",
    given="ActivationSymmetric",
)
NO_RELU_BY_RANGE = WrongNumbers(
    "negative values pass where the Relu was, as its range is mirrored",
    judged="the quantizer is at fault in Relu: the node is lost",
    given="CalibTensorRangeSymmetric",
)

IMAGE = normal(1, 3, 4, 4, seed=2)
QOPERATOR = {**QDQ_UINT8, "quant_format": "QOperator"}


@case.model()
def conv_relu_conv(path: Path) -> None:
    graph = """(float[1,3,4,4] x) => (float[1,2,4,4] y) {
        features = Conv(x, first)
        positive = Relu(features)
        y = Conv(positive, second)
    }"""
    save_graph(path, graph, first=normal(4, 3, 1, 1), second=normal(2, 4, 1, 1, seed=1))


def quantize(trial: Trial, *operators: str, symmetric: bool) -> None:
    quantized = trial.quantize_static(
        [IMAGE],
        op_types_to_quantize=list(operators),
        extra_options={"ActivationSymmetric": symmetric},
        **QOPERATOR,
    )
    trial.assert_close(quantized, symptom=NO_RELU)


def asymmetric(trial: Trial) -> None:
    quantize(trial, "Conv", "Relu", symmetric=False)


@case.scenario(conv_relu_conv, symptom=NO_RELU, control=asymmetric)
def minimal(trial: Trial) -> None:
    """Conv, Relu and Conv in QOperator format. The control has asymmetric activations."""
    quantize(trial, "Conv", "Relu", symmetric=True)


@case.scenario(conv_relu_conv, symptom=NO_RELU_BY_RANGE, control=asymmetric)
def symmetric_ranges(trial: Trial) -> None:
    """`CalibTensorRangeSymmetric` in QDQ format, which the fix does not cover."""
    options = {"CalibTensorRangeSymmetric": True}
    quantized = trial.quantize_static([IMAGE], extra_options=options, **QDQ_UINT8)
    trial.assert_close(quantized, symptom=NO_RELU_BY_RANGE)


@case.workaround(minimal)
def workaround_only_conv(trial: Trial) -> None:
    """Pass an `op_types_to_quantize` without Relu, such as `["Conv"]`, to `quantize_static`."""
    quantize(trial, "Conv", symmetric=True)
