"""In QOperator format, a Gemm's `alpha` also multiplies its bias.

A Gemm multiplies only its product by `alpha`. QGemm adds the int32 bias first and multiplies the
sum, so the bias must be stored divided by `alpha`. `QLinearGemm.quantize` copies `alpha` to the
QGemm, and quantizes the bias without it. Releases before 1.11.0 leave such a Gemm in float.

The optimizer made the same mistake with QDQ models, and that was reported and fixed
(https://github.com/microsoft/onnxruntime/issues/28130). The fix does not touch the quantizer.
No report found.
"""

from pathlib import Path
from typing import Any

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

BIAS_SCALED = WrongNumbers(
    "a Gemm's bias is multiplied by its alpha",
    judged=(  # where the result has few numbers, the judge cannot tell which
        "the quantizer is at fault in Gemm: its bias is misapplied",
        "the quantizer is at fault in Gemm: its alpha is misapplied",
    ),
    given="quant_format=QOperator",
)

ROWS, WEIGHTS = normal(8, 8, seed=3), normal(8, 8, seed=1, scale=0.3)


def save_gemm(path: Path, alpha: float, weights: Any) -> None:
    # The MatMul leaves something to quantize where the Gemm stays in float.
    graph = f"""(float[8,8] x) => (float[8,8] y) {{
        hidden = MatMul(x, first)
        y = Gemm<alpha={alpha}>(hidden, second, bias)
    }}"""
    save_graph(path, graph, first=normal(8, 8, scale=0.3), second=weights, bias=normal(8, seed=2))


@case.model()
def alpha_of_half(path: Path) -> None:
    save_gemm(path, alpha=0.5, weights=WEIGHTS)


@case.model()
def halved_weights(path: Path) -> None:
    save_gemm(path, alpha=1.0, weights=WEIGHTS / 2)


@case.scenario(alpha_of_half, symptom=BIAS_SCALED)
def minimal(trial: Trial) -> None:
    """A Gemm with `alpha=0.5` and a bias."""
    quantized = trial.quantize_static([ROWS], **{**QDQ_UINT8, "quant_format": "QOperator"})
    trial.assert_close(quantized, symptom=BIAS_SCALED)


@case.workaround(minimal, model=halved_weights)
def workaround_fold_alpha(trial: Trial) -> None:
    """Multiply the Gemm's weights by its `alpha` and set `alpha` to 1 before you quantize."""
    minimal.body(trial)
