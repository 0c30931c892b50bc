"""Lining up two outputs whose length or order ordinary rounding can change."""

from __future__ import annotations

from typing import Any

_MOST_SKIPPED = 64
"""With more freedom than this, a search for what to skip would make any two signals alike."""
_MOST_MATCHED = 2000
_NARROWEST_ROW = 4
"""A shorter row has a near neighbour by chance."""


def aligned(actual: Any, expected: Any, reordered: bool = False) -> tuple[Any, Any] | None:
    """Return what the two have in common, in one shape, or `None` if their ranks differ.

    `reordered` says that rows may have changed places, as a detector's boxes do.
    """
    import numpy as np

    if actual.ndim != expected.ndim:
        return None
    axes = [axis for axis in range(actual.ndim) if actual.shape[axis] != expected.shape[axis]]
    common = tuple(slice(min(sizes)) for sizes in zip(actual.shape, expected.shape))
    choices = [(actual[common], expected[common]) if axes else (actual, expected)]
    if reordered and not axes and actual.ndim > 1:
        axes = [actual.ndim - 2]
    numbers = expected.dtype.kind in "fiu" and actual.size and expected.size
    if len(axes) == 1 and numbers and np.isfinite(actual).all() and np.isfinite(expected).all():
        swap = actual.shape[axes[0]] > expected.shape[axes[0]]
        short, long = (expected, actual) if swap else (actual, expected)
        few, many = (
            np.moveaxis(x, axes[0], 0).reshape(x.shape[axes[0]], -1).astype(np.float64)
            for x in (short, long)
        )
        for rows in (_in_order(few, many), _nearest(few, many) if reordered else None):
            if rows is not None:
                chosen = long.take(rows, axes[0])
                choices.append((chosen, short) if swap else (short, chosen))
        return min(choices, key=lambda pair: np.linalg.norm(pair[0].astype(np.float64) - pair[1]))
    return choices[0]


def _in_order(few: Any, many: Any) -> Any:
    """Return the places of the rows of `many` that are most like `few`, with their order kept."""
    import numpy as np

    count, extra = len(few), len(many) - len(few)
    if not 0 < extra <= min(_MOST_SKIPPED, max(2, count // 4)):
        return None
    # costs[i] is that of the first i rows, with at most `skipped` rows skipped before them.
    costs, starts = np.append(0, np.full(count, np.inf)), []
    for skipped in range(extra + 1):
        sums = np.append(0, np.square(few - many[skipped : skipped + count]).sum(1).cumsum())
        starts.append(costs - sums)
        costs = sums + np.minimum.accumulate(starts[-1])
    rows, end = np.arange(count), count
    for start in reversed(starts[1:]):
        end = int(start[: end + 1].argmin())
        rows[end:] += 1
    return rows


def _nearest(few: Any, many: Any) -> Any:
    """Return for each row of `few` the place of the nearest in `many`, each taken once."""
    import numpy as np

    if len(many) > _MOST_MATCHED or few.shape[1] < _NARROWEST_ROW:
        return None
    distances = np.square(few).sum(1)[:, None] + np.square(many).sum(1) - 2 * few @ many.T
    rows = np.zeros(len(few), int)
    for place in distances.min(1).argsort():
        rows[place] = distances[place].argmin()
        distances[:, rows[place]] = np.inf
    return rows
