"""Dividing a whole data set that came as one batch, which would not fit in memory as it runs."""

import onnx

from quantrepro.guest.files import cost_of
from quantrepro.inputs.declared import Batch, inputs_of

_MOST_NUMBERS = 1_300_000
"""In one batch: eight images of 224 by 224. A token counts for the vector that it becomes."""


def in_smaller_batches(batch: Batch, model: onnx.ModelProto) -> list[Batch]:
    """The parts are all of one size, since Entropy and Percentile calibration take no others."""
    if cost_of(batch) <= _MOST_NUMBERS or not (count := _rows(batch, model)):
        return [batch]
    most = max(1, count * _MOST_NUMBERS // cost_of(batch))
    size = next(size for size in range(most, 0, -1) if count % size == 0)
    if size * 64 < most:  # a prime number of small rows
        size = most
    return _divided(batch, count, size)


def in_halves(batch: Batch, model: onnx.ModelProto) -> list[Batch]:
    """Return the batch alone if it cannot be divided."""
    count = _rows(batch, model)
    return _divided(batch, count, -(-count // 2)) if count > 1 else [batch]


def _rows(batch: Batch, model: onnx.ModelProto) -> int:
    """Return how many samples it has, or 0 if the model takes no other number of them."""
    inputs = [each for each in inputs_of(model) if batch[each.name].ndim]
    rows = {len(batch[each.name]) for each in inputs}
    first = {each.axes[0] if each.axes else 0 for each in inputs}
    later = {axis for each in inputs for axis in (each.axes or ())[1:] if axis != ""}
    # An axis of any size that stands elsewhere too, as in a graph's adjacency, is no batch axis.
    is_free = all(isinstance(axis, str) for axis in first) and not first & later
    return rows.pop() if is_free and len(rows) == 1 else 0


def _divided(batch: Batch, count: int, size: int) -> list[Batch]:
    return [
        {
            name: value[start : start + size] if value.ndim else value
            for name, value in batch.items()
        }
        for start in range(0, count, size)
    ]
