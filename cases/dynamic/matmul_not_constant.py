"""This is a notice, not an error: a MatMul whose second input is not a stored weight stays float.

Dynamic quantization takes only the MatMuls whose input B is an initializer. Every attention layer
has two that multiply activations, and they have no weights to shrink. A weight that reaches its
MatMul through another node, such as a Transpose, gets the same notice. Early releases print it, and
later ones log it at the level INFO.
"""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path

from quantrepro import Case, Trial, Warns, normal, save_graph

case = Case(
    url="https://github.com/facebookresearch/segment-anything/issues/645",
    reported_on="1.15.1",
    bug=False,
)

IGNORED = Warns("Ignore MatMul due to non constant B")

ROWS = normal(4, 8, seed=1)


@case.model()
def attention_scores(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,4] y) {
        queries = MatMul(x, w)
        keys = Transpose(queries)
        y = MatMul(queries, keys)
    }"""
    save_graph(path, graph, w=normal(8, 8))


def quantize_aloud(trial: Trial, **extra_options: bool) -> None:
    logging.basicConfig(level=logging.INFO, force=True)
    with redirect_stdout(sys.stderr):
        quantized = trial.quantize_dynamic(weight_type="QUInt8", extra_options=extra_options)
    trial.assert_close(quantized, ROWS)


@case.scenario(attention_scores, symptom=IGNORED)
def minimal(trial: Trial) -> None:
    """One MatMul by a weight and one of two activations, with logging at the level INFO."""
    quantize_aloud(trial)


@case.workaround(minimal)
def workaround_every_matmul(trial: Trial) -> None:
    """Ignore it, or pass `extra_options={"MatMulConstBOnly": False}` to quantize these too."""
    quantize_aloud(trial, MatMulConstBOnly=False)
