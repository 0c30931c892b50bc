"""Edited copies of a float model: one that shows its tensors, and one that is merely rounded."""

from __future__ import annotations

from pathlib import Path

from quantrepro.guest.graphs import Array
from quantrepro.guest.numbers.comparison import Comparison
from quantrepro.guest.numbers.network import Feeds


def rounding_error(comparison: Comparison, batches: Feeds) -> float:
    """Return the float model's error when its inputs and weights are rounded to 8 bits.

    Vectors and scalars stay: they are biases, bounds and scales, which get more bits.
    """
    import onnx
    from onnx import numpy_helper

    model = comparison.model
    proto, rounded = onnx.load(str(model)), model.with_name("rounded.onnx")
    for tensor in proto.graph.initializer:
        if len(tensor.dims) > 1 and tensor.data_type == onnx.TensorProto.FLOAT:
            weights = _rounded(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(weights, tensor.name))
    rounded.write_bytes(proto.SerializeToString())
    coarse = [{name: _rounded(value) for name, value in batch.items()} for batch in batches]
    actual = comparison.run_all(rounded, coarse, optimize=False)
    expected = comparison.run_all(model, batches, optimize=False)
    return min(comparison.error(actual, expected), 1e9)  # JSON has no infinity


def exposing(model: Path, names: list[str]) -> Path:
    """Return a copy of a model with these tensors as its outputs."""
    import onnx

    proto = onnx.load(str(model), load_external_data=False)
    path = model.with_name(f"exposed-{model.name}")
    del proto.graph.output[:]
    for name in names:
        proto.graph.output.add().name = name
    path.write_bytes(proto.SerializeToString())
    return path


def _rounded(value: Array) -> Array:
    """Round to 256 levels that include zero, as an ideal quantizer would."""
    import numpy as np

    if value.dtype.kind != "f":
        return value
    finite = value[np.isfinite(value)].astype(np.float64)
    step = (finite.max(initial=0) - finite.min(initial=0)) / 255
    return np.asarray(np.round(value / step) * step, value.dtype) if step else value
