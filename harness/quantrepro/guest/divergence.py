"""How far a user's model is from its control, and where it first goes wrong."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from quantrepro.guest.compare import relative_error
from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.trial import Trial

if TYPE_CHECKING:
    from quantrepro.guest.graphs import Array

    Batches = Sequence[Mapping[str, Array]]
    Outputs = Sequence[Sequence[Any]]

_CHOOSING = {"NonMaxSuppression", "NonZero", "Compress", "Unique", "TopK", "Loop"}
"""After these, ordinary rounding can change an output's length."""
_SEARCH_SECONDS = 30


def output_error(model: Path, actual: Outputs, expected: Outputs) -> float:
    """The largest relative error of any output, each taken over all the batches.

    Labels and indices flip on near ties, so they count only in a model that has no other outputs.
    """
    if len(actual[0]) != len(expected[0]):
        return float("inf")
    pairs = [(list(a), list(e)) for a, e in zip(zip(*actual), zip(*expected))]
    if any(_shape(x) != _shape(y) for a, e in pairs for x, y in zip(a, e)):
        if not _chooses(model):
            return float("inf")
        pairs = [(_by_size(a), _by_size(e)) for a, e in pairs]
    flat = [(_flat(a), _flat(e)) for a, e in pairs]
    numbers = [
        relative_error(a, e)
        for a, e in flat
        if e.dtype.kind in "fc" or (e.itemsize == 1 and e.dtype.kind != "b")
    ]
    return max(numbers or [float((a != e).mean()) if e.size else 0 for a, e in flat])


def first_against_float(
    trial: Trial, quantized: Path, batches: Batches, tolerance: float
) -> str | None:
    """The first of the float model's tensors that the quantized model has, and has wrong."""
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
                value = (value.astype("f") - weights[f"{name}_zero_point"]) * weights[
                    f"{name}_scale"
                ]
            if _flat([wanted]).dtype.kind == "f" and relative_error(value, wanted) > tolerance:
                return f"{name} ({_producers(trial.model)[name]})"
    return None


def first_against_unoptimized(
    trial: Trial, model: Path, batches: Batches, tolerance: float
) -> str | None:
    """One tensor at a time: with all of them as outputs, the optimizer would fuse nothing."""
    deadline = time.monotonic() + _SEARCH_SECONDS
    for name, operator in _producers(model).items():
        if time.monotonic() > deadline:
            break
        cut = exposing(model, [name])
        on, off = (trial.run_all(cut, batches, optimize=optimize) for optimize in (True, False))
        if output_error(cut, on, off) > tolerance:
            return f"{name} ({operator})"
    return None


def _load(model: Path) -> Any:
    import onnx

    return onnx.load(str(model), load_external_data=False)


def _producers(model: Path) -> dict[str, str]:
    """The operator that computes each tensor, in the graph's order."""
    nodes = (node for node in _load(model).graph.node if node.op_type != "Constant")
    return {name: node.op_type for node in nodes for name in node.output if name}


def exposing(model: Path, names: list[str]) -> Path:
    """A copy with these tensors as its outputs."""
    proto, path = _load(model), model.with_name(f"exposed-{model.name}")
    del proto.graph.output[:]
    for name in names:
        proto.graph.output.add().name = name
    path.write_bytes(proto.SerializeToString())
    return path


def _chooses(model: Path) -> bool:
    return any(node.op_type in _CHOOSING for node in nodes_of(_load(model).graph))


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value),) if isinstance(value, list) else tuple(value.shape)


def _by_size(values: list[Any]) -> list[Any]:
    """Outputs that cannot be lined up are compared by how much they hold."""
    import numpy as np

    return [np.array([float(_flat([value]).size) for value in values])]


def _flat(values: Sequence[Any]) -> Array:
    """One vector from tensors, from sequences of them, or from a classifier's maps."""
    import numpy as np

    def parts(value: Any) -> list[Array]:
        if isinstance(value, dict):
            return [np.array([value[key] for key in sorted(value)])]
        if isinstance(value, list):
            return [part for item in value for part in parts(item)]
        return [np.ravel(value)]

    return np.concatenate(parts(list(values)) or [np.zeros(0)])
