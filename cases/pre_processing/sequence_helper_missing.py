"""Symbolic shape inference calls a function that onnx no longer has, at a SplitToSequence.

onnx renamed `make_sequence_value_info`, and ONNX Runtime kept the old name. PyTorch exports
`torch.split` as SplitToSequence when it cannot count the parts. The quantizer does not need these
shapes.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/19323", reported_on="1.16.3")

OLD_NAME = Raises("AttributeError", "'onnx.helper' has no attribute 'make_sequence_value_info'")

ROWS = normal(4, 8, seed=1)


@case.model()
def split(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,3] y) {
        parts = SplitToSequence<axis=1>(x, sizes)
        part = SequenceAt(parts, first)
        y = MatMul(part, w)
    }"""
    save_graph(path, graph, opset=13, sizes=np.array([4, 4]), first=np.array(0), w=normal(4, 3))


@case.scenario(split, symptom=OLD_NAME)
def minimal(trial: Trial) -> None:
    """Pre-process a model that splits its input and multiplies the first part."""
    trial.assert_close(trial.quantize_dynamic(trial.pre_process(), weight_type="QUInt8"), ROWS)


@case.workaround(minimal)
def workaround_skip_symbolic(trial: Trial) -> None:
    """Pass `skip_symbolic_shape=True` to `quant_pre_process`, or `--skip_symbolic_shape True` on
    the command line.
    """
    prepared = trial.pre_process(skip_symbolic_shape=True)
    trial.assert_close(trial.quantize_dynamic(prepared, weight_type="QUInt8"), ROWS)
