"""Static quantization gives wrong results for a Gemm whose `beta` is not 1.

A Gemm adds `beta` times its bias. The quantizer takes `beta` off the node, and multiplies the
bias's scale by it. But it then divides the bias by that same scale, so the two cancel and the plain
bias is added. QGemm, which QOperator format uses and graph optimization makes of QDQ, is not given
that scale, and adds the bias divided by `beta`. Releases before 1.11.0 leave such a Gemm in float.
No report found.
"""

from pathlib import Path
from typing import Any

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on="1.32.0")

BETA_LOST = WrongNumbers(
    "a Gemm's bias is not multiplied by its beta",
    judged="the quantizer is at fault in Gemm: its beta is ...",
)

ROWS, BIAS = normal(8, 8, seed=3), normal(8, seed=2)


def save_gemm(path: Path, beta: float, bias: Any) -> None:
    # The MatMul leaves something to quantize where the Gemm stays in float.
    graph = f"""(float[8,8] x) => (float[8,8] y) {{
        hidden = MatMul(x, first)
        y = Gemm<beta={beta}>(hidden, second, bias)
    }}"""
    first, second = normal(8, 8, scale=0.3), normal(8, 8, seed=1, scale=0.3)
    save_graph(path, graph, first=first, second=second, bias=bias)


@case.model()
def beta_of_two(path: Path) -> None:
    save_gemm(path, beta=2.0, bias=BIAS)


@case.model()
def doubled_bias(path: Path) -> None:
    save_gemm(path, beta=1.0, bias=2 * BIAS)


def quantize(trial: Trial, **options: Any) -> None:
    quantized = trial.quantize_static([ROWS], **{**QDQ_UINT8, **options})
    trial.assert_close(quantized, symptom=BETA_LOST)


@case.scenario(beta_of_two, symptom=BETA_LOST, control=doubled_bias)
def minimal(trial: Trial) -> None:
    """A Gemm with `beta=2`, in QDQ format. The control has `beta=1` and twice the bias."""
    quantize(trial)


@case.scenario(beta_of_two, symptom=BETA_LOST, control=doubled_bias)
def unoptimized(trial: Trial) -> None:
    """The QDQ model as it is written, where no QGemm can make up for a wrong bias."""
    quantized = trial.quantize_static([ROWS], **QDQ_UINT8)
    actual, expected = trial.run(quantized, ROWS, optimize=False), trial.run(trial.model, ROWS)
    trial.assert_equal(actual[0], expected[0], within=0.2, symptom=BETA_LOST)


@case.scenario(beta_of_two, symptom=BETA_LOST, control=doubled_bias)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format, where the Gemm becomes a QGemm.

    Releases before 1.7.0 fail on the control, whose Gemm they split after calibrating it.
    """
    quantize(trial, quant_format="QOperator")


@case.workaround(minimal, model=doubled_bias)
def workaround_fold_beta(trial: Trial) -> None:
    """Multiply the Gemm's bias by its `beta` and set `beta` to 1 before you quantize."""
    quantize(trial)


@case.workaround(minimal)
def workaround_exclude_gemm(trial: Trial) -> None:
    """Pass the Gemm node's name to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Gemm_y"])
