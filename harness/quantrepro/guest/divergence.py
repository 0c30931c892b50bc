"""Looking into wrong numbers: where they first go wrong, and what mere rounding would cost."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any, Mapping, Sequence

from quantrepro.guest.graphs import Array
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.trial import Trial
from quantrepro.judge.comparison import flattened, output_error, relative_error

Batches = Sequence[Mapping[str, Array]]

_SEARCH_SECONDS = 30


def first_diverging(
    trial: Trial, recipe: Recipe, quantized: Path, batches: Batches
) -> tuple[str, str] | None:
    """Return the first tensor whose error passes the tolerance, and its operator."""
    search = _against_float if recipe.quantizes else _against_unoptimized
    name = search(trial, quantized, batches, recipe.tolerance)
    return (name, _producers(trial.model)[name]) if name else None


def rounding_error(trial: Trial, batches: Batches) -> float:
    """Return the float model's error when its inputs and weights are rounded to 8 bits.

    Vectors and scalars stay: they are biases, bounds and scales, which get more bits.
    """
    import onnx
    from onnx import numpy_helper

    proto, rounded = onnx.load(str(trial.model)), trial.model.with_name("rounded.onnx")
    for tensor in proto.graph.initializer:
        if len(tensor.dims) > 1 and tensor.data_type == onnx.TensorProto.FLOAT:
            weights = _rounded(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(weights, tensor.name))
    rounded.write_bytes(proto.SerializeToString())
    coarse = [{name: _rounded(value) for name, value in batch.items()} for batch in batches]
    actual = trial.run_all(rounded, coarse, optimize=False)
    expected = trial.run_all(trial.model, batches, optimize=False)
    error = output_error(actual, expected, trial.summary(trial.model).lengths_vary)
    return min(error, 1e9)  # JSON has no infinity


def exposing(model: Path, names: list[str]) -> Path:
    """Return a copy of a model with these tensors as its outputs."""
    proto, path = _load(model), model.with_name(f"exposed-{model.name}")
    del proto.graph.output[:]
    for name in names:
        proto.graph.output.add().name = name
    path.write_bytes(proto.SerializeToString())
    return path


def _against_float(trial: Trial, quantized: Path, batches: Batches, limit: float) -> str | None:
    """Look at those of the float model's tensors that the quantized model has too."""
    made, weights = _producers(quantized), trial.weights(quantized)
    twins = {
        name: twin
        for name in _producers(trial.model)
        for twin in (f"{name}_quantized", name, f"{name}_DequantizeLinear_Output")
        if twin in made and (twin != f"{name}_quantized" or f"{name}_scale" in weights)
    }
    models = exposing(quantized, list(twins.values())), exposing(trial.model, list(twins))
    for batch in batches:
        actual, expected = (trial.run(model, batch, optimize=False) for model in models)
        for (name, twin), value, wanted in zip(twins.items(), actual, expected):
            if twin == f"{name}_quantized":
                scale, zero_point = weights[f"{name}_scale"], weights[f"{name}_zero_point"]
                value = (value.astype("f") - zero_point) * scale
            if flattened([wanted]).dtype.kind == "f" and relative_error(value, wanted) > limit:
                return name
    return None


def _against_unoptimized(trial: Trial, model: Path, batches: Batches, limit: float) -> str | None:
    """Look at one tensor at a time: with all of them as outputs, nothing would be fused."""
    deadline = time.monotonic() + _SEARCH_SECONDS
    for name in _producers(model):
        if time.monotonic() > deadline:
            break
        cut = exposing(model, [name])
        on, off = (trial.run_all(cut, batches, optimize=optimize) for optimize in (True, False))
        if output_error(on, off, trial.summary(model).lengths_vary) > limit:
            return name
    return None


def _load(model: Path) -> Any:
    import onnx

    return onnx.load(str(model), load_external_data=False)


def _producers(model: Path) -> dict[str, str]:
    """Return the operator that computes each tensor, in the graph's order."""
    nodes = (node for node in _load(model).graph.node if node.op_type != "Constant")
    return {name: node.op_type for node in nodes for name in node.output if name}


def _rounded(value: Array) -> Array:
    """Round to 256 levels that include zero, as an ideal quantizer would."""
    import numpy as np

    if value.dtype.kind != "f":
        return value
    finite = value[np.isfinite(value)].astype(np.float64)
    step = (finite.max(initial=0) - finite.min(initial=0)) / 255
    return np.asarray(np.round(value / step) * step, value.dtype) if step else value
