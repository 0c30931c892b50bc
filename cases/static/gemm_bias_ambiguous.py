"""Per-channel quantization of a Gemm stops with "The truth value of an array is ambiguous".

To keep the bias within int32, the QDQ quantizer compares each channel's bias with that channel's
scale. It takes the bias for a vector. Gemm also allows a row of shape [1, N], whose first element
is then the whole row.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Claim, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/24815",
    reported_on="1.20.1",
    claims=[
        Claim(
            said="`QDQDisableWeightAdjustForInt32Bias` makes the error go away.",
            measured="True wherever the bug shows.",
        )
    ],
)

AMBIGUOUS = Raises(
    "ValueError",
    "The truth value of an array",
    inside="_adjust_weight_scale_for_int32_bias",
    given=("static", "quant_format=QDQ"),
    means="The per-channel quantizer takes every bias for a vector, and this one has shape [1, N].",
    when="a Gemm's bias has two axes",
)

ROWS = normal(4, 8, seed=1)
# Seven-bit weights give the same sums with and without VNNI.
PER_CHANNEL = {**QDQ_UINT8, "weight_type": "QInt8", "per_channel": True, "reduce_range": True}


def save_gemm(path: Path, *bias_shape: int) -> None:
    graph = "(float[4,8] x) => (float[4,3] y) { y = Gemm(x, w, bias) }"
    save_graph(path, graph, opset=13, w=normal(8, 3), bias=normal(*bias_shape, seed=2))


@case.model()
def row_bias(path: Path) -> None:
    save_gemm(path, 1, 3)


@case.model()
def vector_bias(path: Path) -> None:
    save_gemm(path, 3)


@case.scenario(row_bias, symptom=AMBIGUOUS, control=vector_bias)
def minimal(trial: Trial) -> None:
    """One Gemm with int8 weights and a bias of shape [1, 3]. The control's has shape [3]."""
    trial.assert_close(trial.quantize_static([ROWS], **PER_CHANNEL))


@case.workaround(minimal)
def workaround_no_adjustment(trial: Trial) -> None:
    """Pass `extra_options={"QDQDisableWeightAdjustForInt32Bias": True}` to `quantize_static`."""
    options = {"QDQDisableWeightAdjustForInt32Bias": True}
    trial.assert_close(trial.quantize_static([ROWS], extra_options=options, **PER_CHANNEL))
