"""Per-channel quantization of a Gemm with one bias for all channels stops with "cannot reshape".

Gemm broadcasts its bias, so one number may serve every channel. `quantize_bias_static_impl` divides
it by each channel's scale, and then tries to give those results the shape of the one number. No
report found.
"""

from pathlib import Path
from typing import Any

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

MISFIT = Raises(
    "ValueError",
    "cannot reshape array of size ... into shape (1,)",
    given=("static", "per_channel=True"),
    when="a Gemm's bias is a single number",
)

ROWS = normal(4, 8, seed=1)


def save_gemm(path: Path, biases: int) -> None:
    graph = "(float[4,8] x) => (float[4,3] y) { y = Gemm<transB=1>(x, w, bias) }"
    save_graph(path, graph, opset=13, w=normal(3, 8), bias=normal(biases, seed=2))


@case.model()
def one_bias(path: Path) -> None:
    save_gemm(path, 1)


@case.model()
def three_biases(path: Path) -> None:
    save_gemm(path, 3)


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_static([ROWS], **options, **QDQ_UINT8))


@case.scenario(one_bias, symptom=MISFIT, control=three_biases)
def minimal(trial: Trial) -> None:
    """One Gemm of three channels, in QDQ format. The control has a bias for each."""
    quantize(trial, per_channel=True)


@case.scenario(one_bias, symptom=MISFIT, control=three_biases)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format."""
    minimal.body(trial.using(quant_format="QOperator"))


@case.workaround(minimal)
def workaround_per_tensor(trial: Trial) -> None:
    """Pass `per_channel=False` to `quantize_static`."""
    quantize(trial, per_channel=False)
