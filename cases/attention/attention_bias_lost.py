"""Dynamic quantization drops the bias that a fused Attention adds to its scores.

That is the operator's sixth input, in which a model such as T5 keeps its relative positions.
`AttentionQuant.quantize` writes a QAttention, which has no such input, and copies only the first
five. The model loads and runs, and attends as if the bias were zero.
"""

from pathlib import Path
from typing import Any

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

BIAS_LOST = WrongNumbers(
    "an Attention's bias for its scores is lost",
    judged="the quantizer is at fault in Attention",
    given="dynamic",
)

TOKENS = normal(1, 4, 8, seed=1)


def save_attention(path: Path, strength: float) -> None:
    graph = """(float[1,4,8] x) => (float[1,4,8] y) {
        hidden = MatMul(x, first)
        y = com.microsoft.Attention<num_heads=2>(hidden, w, bias, , , positions)
    }"""
    weights = {"first": normal(8, 8, scale=0.3), "w": normal(8, 24, seed=2, scale=0.3)}
    positions = normal(1, 2, 4, 4, seed=3, scale=strength)
    save_graph(path, graph, weights, bias=normal(24, scale=0.1), positions=positions)


@case.model()
def with_positions(path: Path) -> None:
    save_attention(path, strength=3)


@case.model()
def zeros(path: Path) -> None:
    save_attention(path, strength=0)


def quantize(trial: Trial, **options: Any) -> None:
    with trial.unsupported_if("has input size 6 not in range"):
        trial.run(trial.model, TOKENS)
    quantized = trial.quantize_dynamic(weight_type="QUInt8", **options)
    trial.assert_close(quantized, TOKENS, symptom=BIAS_LOST)


@case.scenario(with_positions, symptom=BIAS_LOST, control=zeros)
def minimal(trial: Trial) -> None:
    """A MatMul, then an Attention with a bias for its scores. The control's bias is all zeros."""
    quantize(trial)


@case.workaround(minimal)
def workaround_exclude_attention(trial: Trial) -> None:
    """Pass the names of the Attention nodes to `quantize_dynamic` in `nodes_to_exclude`."""
    quantize(trial, nodes_to_exclude=["Attention_y"])
