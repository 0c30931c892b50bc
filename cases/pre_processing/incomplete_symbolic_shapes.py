"""The optional first step of `quant_pre_process`, symbolic shape inference, cannot work out every
shape in the model, and gives up.

The model is valid. Inference stops at a node whose output it cannot describe, most often where two
dynamic sizes are broadcast and it cannot prove them equal. In BERT those are the text's length and
that of the positions cut from a table. The quantizer does not need these shapes. The report has a
DistilBERT.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/22532", reported_on=None)

INCOMPLETE = Raises("Exception", "Incomplete symbolic shape inference")

TOKENS = normal(4, 8, seed=1)


def save_positions(path: Path, length: str) -> None:
    graph = f"""(float[{length},8] x) => (float[{length},4] y) {{
        shape = Shape(x)
        length = Gather(shape, zero)
        positions = Slice(table, zero, length, zero)
        placed = Add(x, positions)
        y = MatMul(placed, w)
    }}"""
    save_graph(path, graph, zero=np.array([0]), table=normal(16, 8, seed=2), w=normal(8, 4))


@case.model()
def any_length(path: Path) -> None:
    save_positions(path, "tokens")


@case.model()
def fixed_length(path: Path) -> None:
    save_positions(path, "4")


@case.scenario(any_length, symptom=INCOMPLETE, control=fixed_length)
def minimal(trial: Trial) -> None:
    """Positions are added to any number of tokens. The control takes four tokens."""
    trial.assert_close(trial.quantize_dynamic(trial.pre_process(), weight_type="QUInt8"), TOKENS)


@case.workaround(minimal)
def workaround_skip_symbolic(trial: Trial) -> None:
    """Pass `skip_symbolic_shape=True` to `quant_pre_process`, or `--skip_symbolic_shape True` on
    the command line.
    """
    prepared = trial.pre_process(skip_symbolic_shape=True)
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), TOKENS)
