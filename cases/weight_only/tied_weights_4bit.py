"""Weights that a Gather and a MatMul share give an invalid model when both are quantized to 4 bits.

`quantize_gather` and `quantize_matmul` pack the weights in different layouts, and both name the
results by adding `_Q4` and `_scales` to the weights' name. One operator then gets the other's
tensors. Which of the two complains depends on their order in the graph. No report found.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

GATHER_FIRST = Raises(
    "InvalidGraph",
    "int4)' of input parameter (..._Q4) of operator (MatMulNBits)",
    given="nbits",
    means="A Gather and a MatMul share weights, and the quantizer gives their two different 4-bit "
    "copies the same name.",
    when="a Gather and a MatMul read the same weights, and you quantize both",
)
MATMUL_FIRST = Raises(
    "Fail",
    "_Q4) Op (GatherBlockQuantized) ... scales must have the same rank as data",
    given="nbits",
    means="A Gather and a MatMul share weights, and the quantizer gives their two different 4-bit "
    "copies the same name.",
    when="a Gather and a MatMul read the same weights, and you quantize both",
)

BATCH = {"tokens": np.array([1, 5, 7]), "x": normal(4, 32, seed=1)}
TABLE = normal(32, 32)


def save_two_readers(path: Path, matmul_weights: str) -> None:
    graph = f"""(int64[3] tokens, float[4,32] x) => (float[3,32] embedded, float[4,32] y) {{
        embedded = Gather(table, tokens)
        y = MatMul(x, {matmul_weights})
    }}"""
    save_graph(path, graph, {"table": TABLE, matmul_weights: TABLE}, opset=21)


@case.model()
def tied(path: Path) -> None:
    save_two_readers(path, "table")


@case.model()
def untied(path: Path) -> None:
    save_two_readers(path, "copy")


def quantize(trial: Trial, *operators: str) -> None:
    quantized = trial.quantize_nbits(block_size=16, op_types_to_quantize=list(operators))
    trial.assert_close(quantized, BATCH, tolerance=0.2)


@case.scenario(tied, symptom=GATHER_FIRST | MATMUL_FIRST, control=untied)
def minimal(trial: Trial) -> None:
    """A Gather and then a MatMul read one table. In the control each has its own copy."""
    quantize(trial, "MatMul", "Gather")


@case.workaround(minimal, model=untied)
def workaround_own_copy(trial: Trial) -> None:
    """Give the MatMul its own copy of the weights, under another name, before you quantize."""
    minimal.body(trial)
