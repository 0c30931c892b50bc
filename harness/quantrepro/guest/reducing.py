"""The jobs of `quantrepro reduce`."""

from __future__ import annotations

import inspect
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantrepro.guest import drift
from quantrepro.guest.checking import AGAINST_FLOAT, check_model, read_batches
from quantrepro.guest.divergence import exposing, output_error
from quantrepro.guest.jobs import MODEL_FILE
from quantrepro.guest.outcomes import Mismatch
from quantrepro.guest.trial import Trial

if TYPE_CHECKING:
    from quantrepro.guest.graphs import Array


def check_candidate(notes: dict[str, Any], **arguments: Any) -> None:
    """`check_model`, which for wrong numbers also notes whether the outputs are degenerate."""
    try:
        check_model(notes, **arguments)
    except Mismatch as mismatch:
        with suppress(Exception):  # without these notes, the candidate is refused
            _note_conditioning(notes, rounding=mismatch.symptom == AGAINST_FLOAT)
        raise


def trace(notes: dict[str, Any], names: list[str], folder: str) -> None:
    """Save these tensors of the float model: a file for each sample, and `arr_N` for name N."""
    import numpy as np

    model = exposing(Path(MODEL_FILE).resolve(), names)
    for number, batch in enumerate(read_batches()):
        values = Trial(model).run(model, batch, optimize=False)
        arrays: dict[str, Any] = {
            f"arr_{place}": value.astype(str) if value.dtype == object else value
            for place, value in enumerate(values)
            if isinstance(value, np.ndarray)
        }
        np.savez(Path(folder, f"{number}.npz"), **arrays)


def parameters(notes: dict[str, Any], function: str) -> None:
    notes["names"] = list(inspect.signature(drift.require(drift.PACKAGE, function)).parameters)


def _note_conditioning(notes: dict[str, Any], *, rounding: bool) -> None:
    import numpy as np

    model, batches = Path(MODEL_FILE).resolve(), read_batches()
    expected = Trial(model).run_all(model, batches, optimize=False)
    notes["numbers"] = min(sum(map(np.size, output)) for output in zip(*expected))
    if rounding:
        coarse = [{name: _rounded(value) for name, value in batch.items()} for batch in batches]
        actual = Trial(model).run_all(_with_rounded_weights(model), coarse, optimize=False)
        notes["rounding"] = min(output_error(model, actual, expected), 1e9)  # JSON has no infinity


def _with_rounded_weights(model: Path) -> Path:
    """Vectors and scalars stay: they are biases, bounds and scales, which get more than 8 bits."""
    import onnx
    from onnx import numpy_helper

    proto, path = onnx.load(str(model)), model.with_name(f"rounded-{model.name}")
    for tensor in proto.graph.initializer:
        if len(tensor.dims) > 1 and tensor.data_type == onnx.TensorProto.FLOAT:
            rounded = _rounded(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
    path.write_bytes(proto.SerializeToString())
    return path


def _rounded(value: Array) -> Array:
    """To 256 levels that include zero, as an ideal quantizer would."""
    import numpy as np

    if value.dtype.kind != "f":
        return value
    finite = value[np.isfinite(value)].astype(np.float64)
    step = (finite.max(initial=0) - finite.min(initial=0)) / 255
    return np.asarray(np.round(value / step) * step, value.dtype) if step else value
