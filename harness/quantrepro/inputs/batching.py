"""Dividing or shortening a data set that would not fit in memory as it runs."""

from dataclasses import replace
from itertools import accumulate

import onnx

from quantrepro.guest.files import cost_of
from quantrepro.inputs.declared import Batch, inputs_of
from quantrepro.inputs.samples import Samples

_LEAST_VOCABULARY, _MOST_SCORES = 10_000, 50_000_000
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


def vocabulary_of(model: onnx.ModelProto) -> int:
    """Return how many scores a language model gives for each token, and for other models 0."""
    shapes = (value.type.tensor_type.shape.dim for value in model.graph.output)
    widest = max((axes[2].dim_value for axes in shapes if len(axes) == 3), default=0)
    return widest if widest >= _LEAST_VOCABULARY else 0


def with_few_scores(texts: Samples, model: onnx.ModelProto) -> Samples:
    """Return the first texts, as far as a language model's scores for them fit in memory."""
    tokens = (max(v.size for v in b.values() if v.dtype.kind in "iu") for b in texts.batches)
    count = max(
        1, sum(total * vocabulary_of(model) <= _MOST_SCORES for total in accumulate(tokens))
    )
    if count == len(texts.batches):
        return texts
    first = texts.only(range(count))
    note = (
        f"Only the first {first.count:,} of the {texts.count:,} texts are used. `tune` takes all."
    )
    return replace(first, notes=[*texts.notes, note])
