"""With `BlockSize`, static quantization ignores `reduce_range`.

The QDQ quantizer computes the scales of blocks with `compute_scale_zp_blocked`, and does not hand
it that option. So the weights use all eight bits, without a warning.
"""

from pathlib import Path
from typing import Any

from quantrepro import QDQ_UINT8, Case, IgnoresOption, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

EIGHT_BITS = IgnoresOption("reduce_range", "the weights of MatMul use all eight bits")

ROWS = normal(4, 32, seed=1)


@case.model()
def matmul(path: Path) -> None:
    graph = "(float[4,32] x) => (float[4,8] y) { y = MatMul(x, w) }"
    save_graph(path, graph, opset=21, w=normal(32, 8))


def quantize(trial: Trial, **extra: Any) -> None:
    quantized = trial.quantize_static(
        [ROWS], per_channel=True, reduce_range=True, extra_options=extra, **QDQ_UINT8
    )
    trial.assert_honours(quantized, "reduce_range")
    trial.assert_close(quantized)


@case.scenario(matmul, symptom=EIGHT_BITS, control=quantize)
def minimal(trial: Trial) -> None:
    """One MatMul, with `reduce_range` and blocks of 16. The control has no blocks."""
    quantize(trial, BlockSize=16)


@case.workaround(minimal)
def workaround_no_blocks(trial: Trial) -> None:
    """Remove `BlockSize` from `extra_options` if the weights must have seven bits."""
    quantize(trial)
