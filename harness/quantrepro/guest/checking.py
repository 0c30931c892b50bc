"""The job that checks a user's model: run the control, quantize, load, run and compare."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, List

from quantrepro.guest.divergence import first_against_float, first_against_unoptimized, output_error
from quantrepro.guest.jobs import MODEL_FILE, noted_trial
from quantrepro.guest.outcomes import Mismatch
from quantrepro.guest.trial import Trial

if TYPE_CHECKING:
    from quantrepro.guest.graphs import Array

    Batch = Dict[str, Array]
    Outputs = List[List[Array]]

DATA_FILE = "quantrepro-data.npz"
CONTROL_PASSED = "quantrepro: the control passed"
"""A line on file descriptor 2, where it survives a crash and divides the warnings in two."""
AGAINST_FLOAT = "the outputs are far from the float model's"
AGAINST_UNOPTIMIZED = "graph optimization changes the outputs"


class UnfitControl(Exception):
    """The control ran, but nothing can be compared with what it gave."""


def check_model(
    notes: dict[str, Any],
    mode: str,
    options: dict[str, Any],
    pre_process: dict[str, Any] | None,
    tolerance: float,
    other_shape: bool,
    locate: bool,
) -> None:
    with noted_trial(notes, Path(MODEL_FILE).resolve()) as trial:
        given, optimize = read_batches(), mode != "optimizer"
        others = other_shapes(trial.model, given) if other_shape else []
        batches, expected = _control(trial, given, others, optimize)
        notes["shapes"] = len(set(map(_shapes, batches)))
        os.write(2, f"{CONTROL_PASSED}\n".encode())

        quantized = _quantize(trial, mode, given, options, pre_process)
        error = output_error(trial.model, trial.run_all(quantized, batches), expected)
        trial.compared, trial.measured["relative error"] = trial.ran_quantized, error
        if error <= tolerance:
            return
        again = trial.run_all(trial.model, batches[::-1], optimize=optimize)[::-1]
        if output_error(trial.model, again, expected) > tolerance / 2:
            raise UnfitControl("the model's outputs are random, so they cannot be compared")
        if locate:
            first = first_against_float if optimize else first_against_unoptimized
            with suppress(Exception):  # the numbers are wrong whether or not we can say where
                notes["diverges"] = first(trial, quantized, batches, tolerance)
        symptom = AGAINST_FLOAT if optimize else AGAINST_UNOPTIMIZED
        figures = f"the relative error is {error:.3g}, over the limit of {tolerance:g}"
        raise Mismatch(f"{symptom}: {figures}", symptom)


def _quantize(
    trial: Trial,
    mode: str,
    batches: list[Batch],
    options: dict[str, Any],
    pre_process: dict[str, Any] | None,
) -> Path:
    model = trial.model if pre_process is None else trial.pre_process(**pre_process)
    if mode == "static":
        return trial.quantize_static(batches, model, **options)
    return trial.quantize_dynamic(model, **options) if mode == "dynamic" else model


def read_batches() -> list[Batch]:
    import numpy as np

    batches: dict[str, Batch] = {}
    with np.load(DATA_FILE, allow_pickle=False) as arrays:
        for key, value in arrays.items():
            number, _, name = key.partition("/")
            batches.setdefault(number, {})[name] = value
    return list(batches.values()) or [{}]


def _control(
    trial: Trial, given: list[Batch], others: list[Batch], optimize: bool
) -> tuple[list[Batch], Outputs]:
    """The batches to compare on, with another shape if the model takes one, and their outputs."""
    for batches in ([*given, other] for other in others):
        with suppress(Exception):  # an axis may be symbolic in name only
            return batches, _sound(trial.run_all(trial.model, batches, optimize=optimize))
    return given, _sound(trial.run_all(trial.model, given, optimize=optimize))


def _sound(outputs: Outputs) -> Outputs:
    import numpy as np

    for value in (value for batch in outputs for value in batch):
        if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isnan(value).any():
            raise UnfitControl("the model gives NaN on this data")
    return outputs


def other_shapes(model: Path, given: list[Batch]) -> list[Batch]:
    """Cut from a given batch, so that the values stay within the range that was calibrated."""
    import onnx

    if len(set(map(_shapes, given))) > 1:
        return []
    declared = onnx.load(str(model), load_external_data=False).graph.input
    free = {
        value.name: [n for n, d in enumerate(value.type.tensor_type.shape.dim) if d.dim_value <= 0]
        for value in declared
    }
    others = [
        {name: _resized(value, free[name], halve) for name, value in given[0].items()}
        for halve in (True, False)
    ]
    distinct = {_shapes(other): other for other in others}
    return [other for shapes, other in distinct.items() if shapes != _shapes(given[0])]


def _resized(value: Array, free: list[int], halve: bool) -> Array:
    """With twice the rows and, if asked, half of every other free axis."""
    import numpy as np

    for axis in free:
        if axis == 0:
            value = np.concatenate([value, value])
        elif halve:
            value = value.take(range((value.shape[axis] + 1) // 2), axis)
    return value


def _shapes(batch: Batch) -> tuple[tuple[int, ...], ...]:
    return tuple(value.shape for value in batch.values())
