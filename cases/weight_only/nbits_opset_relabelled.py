"""The weight-only quantizer relabels the model as opset 21 without converting its nodes.

4-bit tensors need opset 21, so for the QDQ format, or to quantize a Gather, the quantizer changes
the number in the model and logs a warning. An operator that has changed since the model's own opset
is then invalid: the `axes` of ReduceMean, for one, became an input in opset 18. No report found.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, may_refuse=True)

WHEN = "the model loaded before its weights were quantized to 4 bits, and its opset was below 21"
OLD_ATTRIBUTE = Raises(
    "InvalidGraph",
    (
        "Unrecognized attribute: axes for operator ",
        "Unrecognized attribute: split for operator Split",
    ),
    given="nbits",
    when=WHEN,
)

IDS = np.array([1, 5, 9])
WITH_GATHER: dict[str, Any] = {
    "op_types_to_quantize": ("MatMul", "Gather"),
    "quant_axes": (("MatMul", 0), ("Gather", 1)),
}


def convert_to_opset_21(source: str, target: str) -> None:
    import onnx.version_converter

    model = onnx.version_converter.convert_version(onnx.load(source), 21)
    model.ir_version = 10
    onnx.save(model, target)


@case.model()
def mean_of_embeddings(path: Path) -> None:
    graph = """(int64[3] ids) => (float[1,8] y) {
        embedded = Gather(table, ids)
        mean = ReduceMean<axes = [0]>(embedded)
        y = MatMul(mean, w)
    }"""
    save_graph(path, graph, opset=17, table=normal(16, 32), w=normal(32, 8, seed=1))


def quantize(trial: Trial, **options: Any) -> None:
    trial.assert_close(trial.quantize_nbits(block_size=32, **options), IDS, tolerance=0.3)


@case.scenario(mean_of_embeddings, symptom=OLD_ATTRIBUTE, control=quantize)
def minimal(trial: Trial) -> None:
    """Gather, ReduceMean and MatMul at opset 17. The control leaves the Gather in float."""
    quantize(trial, **WITH_GATHER)


@case.scenario(mean_of_embeddings, symptom=OLD_ATTRIBUTE, control=quantize)
def qdq(trial: Trial) -> None:
    """The same model, with only its MatMul quantized, in QDQ format."""
    quantize(trial, quant_format="QDQ")


@case.workaround(minimal, code=convert_to_opset_21)
def workaround_convert_first(trial: Trial) -> None:
    """Convert the model with `onnx.version_converter.convert_version(model, 21)` before you
    quantize it.
    """
    trial.quantize_nbits(**WITH_GATHER)  # releases that cannot do this lack opset 21 too
    convert_to_opset_21(str(trial.model), str(trial.model))
    minimal.body(trial)
