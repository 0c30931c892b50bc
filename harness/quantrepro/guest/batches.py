"""Making a batch of another shape, for the bugs that need a shape to change."""

from __future__ import annotations

from typing import TYPE_CHECKING, Mapping, Sequence

if TYPE_CHECKING:
    from quantrepro.guest.graphs import Array
    from quantrepro.guest.models import Summary


def other_shapes(model: Summary, given: Sequence[Mapping[str, Array]]) -> list[dict[str, Array]]:
    """Return batches to try, unless the given ones differ in shape already.

    They are cut from the first, so that the values stay within the range that was calibrated.
    """
    if len(set(map(shapes_of, given))) != 1:
        return []
    others = [
        {name: _resized(v, model.inputs.get(name, []), halve) for name, v in given[0].items()}
        for halve in (True, False)
    ]
    distinct = {shapes_of(other): other for other in others}
    return [other for shapes, other in distinct.items() if shapes != shapes_of(given[0])]


def shapes_of(batch: Mapping[str, Array]) -> tuple[tuple[int, ...], ...]:
    return tuple(value.shape for value in batch.values())


def _resized(value: Array, free: list[int], halve: bool) -> Array:
    """Return it with twice the rows and, if asked, half of every other free axis."""
    import numpy as np

    for axis in free:
        if axis == 0:
            value = np.concatenate([value, value])
        elif halve:
            value = value.take(range((value.shape[axis] + 1) // 2), axis)
    return value
