"""The quantizer turns a Concat with one input into a QLinearConcat, which needs at least two.

Such a Concat is valid, and changes nothing. An exporter writes one for `torch.cat` of a list of one
tensor, as at the start of each block of a DenseNet. Later releases accept one input.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime-inference-examples/issues/84", reported_on=None
)

TWO_NEEDED = Raises(
    "RuntimeException",
    "input_def_count >= 8 && (input_def_count - 2) % 3 == 0 was false",
    given="static",
)

ROWS = normal(16, 8, seed=1)
UINT8: dict[str, Any] = {
    "quant_format": "QOperator",
    "activation_type": "QUInt8",
    "weight_type": "QUInt8",
}


@case.model()
def concat(path: Path) -> None:
    graph = """(float[16,8] x) => (float[16,4] y) {
        features = MatMul(x, first)
        joined = Concat<axis=1>(features)
        y = MatMul(joined, second)
    }"""
    save_graph(path, graph, first=normal(8, 8), second=normal(8, 4, seed=2))


@case.scenario(concat, symptom=TWO_NEEDED)
def minimal(trial: Trial) -> None:
    """A Concat of one tensor between two MatMuls, in the QOperator format."""
    trial.assert_close(trial.quantize_static([ROWS], **UINT8))


def remove_single_concats(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    for node in model.graph.node:
        if node.op_type == "Concat" and len(node.input) == 1:
            node.op_type = "Identity"
            del node.attribute[:]
    onnx.save(model, target)


@case.workaround(minimal, code=remove_single_concats)
def workaround_identity(trial: Trial) -> None:
    """Replace each Concat that has one input with an Identity, and quantize that model."""
    target = trial.model.with_name("without_concat.onnx")
    remove_single_concats(str(trial.model), str(target))
    trial.assert_close(trial.quantize_static([ROWS], target, **UINT8))
