"""With `BlockSize`, static quantization of a Gemm stops at its bias with a ValueError from numpy.

`quantize_bias_static_impl` divides the bias by the input's scale times the weights' scale, and
expects one scale, or one per output. Weights in blocks have a matrix of scales. The division
cannot broadcast, or, where it can, its result cannot be reshaped to the bias. No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

# Per-channel bugs fail in this function too, with a vector of scales or a bias of one element.
# The digits leave those out: they match "shapes (4,) (1,32)" and "into shape (4,)".
NOT_BROADCAST = Raises(
    "ValueError",
    tuple(f"broadcast together with shapes (...,) (...,{digit}" for digit in "123456789"),
    inside="quantize_bias_static_impl",
    given="static",
    means="The quantizer cannot derive a bias's scale from weights that are quantized in blocks.",
    when="you set `BlockSize` in `extra_options`",
)
NOT_RESHAPED = Raises(
    "ValueError",
    tuple(f"cannot reshape array ... into shape (...{digit},)" for digit in "023456789"),
    inside="quantize_bias_static_impl",
    given="static",
    means="The quantizer cannot derive a bias's scale from weights that are quantized in blocks.",
    when="you set `BlockSize` in `extra_options`",
)
FUSED = Raises(
    "Fail",
    "QGemm : zero point of input b must be a scalar or 1D tensor",
    given="static",
    means="Graph optimization fuses a Gemm with weights in blocks into a QGemm, which takes none.",
    when="you set `BlockSize` in `extra_options`",
)

ROWS = normal(4, 32, seed=1)


def save_gemm(path: Path, inputs: str) -> None:
    graph = f"(float[4,32] x) => (float[4,4] y) {{ y = Gemm<transB=1>({inputs}) }}"
    save_graph(path, graph, opset=21, w=normal(4, 32), bias=normal(4, seed=2))


@case.model()
def with_bias(path: Path) -> None:
    save_gemm(path, "x, w, bias")


@case.model()
def without_bias(path: Path) -> None:
    save_gemm(path, "x, w")


def no_blocks(trial: Trial) -> None:
    trial.assert_close(trial.quantize_static([ROWS], **QDQ_UINT8))


@case.scenario(with_bias, symptom=NOT_BROADCAST | NOT_RESHAPED, control=no_blocks)
def minimal(trial: Trial) -> None:
    """One Gemm with transposed weights, in blocks of 16. The control has no blocks."""
    trial.assert_close(trial.quantize_static([ROWS], extra_options={"BlockSize": 16}, **QDQ_UINT8))


@case.workaround(minimal)
def workaround_float_bias(trial: Trial) -> None:
    """Add `"QuantizeBias": False` to the `extra_options` of `quantize_static`."""
    options = {"BlockSize": 16, "QuantizeBias": False}
    trial.assert_close(trial.quantize_static([ROWS], extra_options=options, **QDQ_UINT8))


@case.scenario(without_bias, symptom=FUSED, control=no_blocks)
def no_bias(trial: Trial) -> None:
    """Without a bias the Gemm quantizes, and meets another bug when it runs."""
    minimal.body(trial)
