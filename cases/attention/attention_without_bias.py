"""Dynamic quantization fails on a fused Attention whose projections have no bias.

The bias is optional in Attention, and required in QAttention. `AttentionQuant.quantize` copies the
third input without a check. If the node has only two inputs, that raises an IndexError. If a mask
follows, the bias is an empty name, and the quantized model does not load. Before 1.32.0 the float
model loads, but crashes the CPU kernel.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NO_THIRD_INPUT = Raises(
    "IndexError",
    "list index out of range",
    inside="quantize",
    via="quantize_dynamic",
    in_file="attention.py",
    when="the model has an Attention of the `com.microsoft` domain with only two inputs",
)
EMPTY_NAME = Raises("InvalidGraph", "QAttention, ...input 2 is marked single but has an empty")

TOKENS = normal(1, 4, 8, seed=1)


def save_attention(path: Path, inputs: str) -> None:
    graph = f"""(float[1,4,8] x) => (float[1,4,8] y) {{
        hidden = MatMul(x, first)
        y = com.microsoft.Attention<num_heads=2>(hidden, {inputs})
    }}"""
    weights = {"first": normal(8, 8, scale=0.3), "w": normal(8, 24, seed=2, scale=0.3)}
    save_graph(path, graph, weights, zeros=normal(24, scale=0), length=np.array([3], np.int32))


@case.model()
def no_bias(path: Path) -> None:
    save_attention(path, "w")


@case.model()
def mask_and_no_bias(path: Path) -> None:
    save_attention(path, "w, , length")


@case.model()
def zero_bias(path: Path) -> None:
    save_attention(path, "w, zeros")


def quantize(trial: Trial, **options: Any) -> None:
    with trial.unsupported_if("has input size 2 not in range", "input 2 is marked single"):
        trial.run_all(trial.model, [])  # only loads it
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8", **options), TOKENS)


@case.scenario(no_bias, symptom=NO_THIRD_INPUT, control=zero_bias)
def minimal(trial: Trial) -> None:
    """A MatMul, then an Attention with no bias. The control's has one of zeros."""
    quantize(trial)


@case.scenario(mask_and_no_bias, symptom=EMPTY_NAME)
def with_mask(trial: Trial) -> None:
    """The same with a mask."""
    quantize(trial)


@case.workaround(minimal, model=zero_bias)
def workaround_zero_bias(trial: Trial) -> None:
    """Give each such Attention a bias of zeros before you quantize the model."""
    quantize(trial)
