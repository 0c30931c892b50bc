"""Reading an output as rows of class scores, in which only the differences within a row count.

A language model's scores lie around -100, so an error that ruins them is small beside their norm.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from quantrepro.guest.numbers.measures import relative_error

_MOST_SCORES = 2_000_000
"""How many numbers are measured, in whole rows. Every row counts for the top class."""
_COLOUR_CHANNELS = (3, 4)
_SMOOTH = 0.5
_FLAT = 1e-6


class Scores(NamedTuple):
    rows: int
    classes: int
    same_top: float
    """The share of the rows whose highest score is in the same place."""
    error: float
    """The relative error, once each row's mean is taken from it."""
    divergence: float
    """The mean Kullback-Leibler divergence of the rows' softmax, in nats."""
    smooth: bool
    """Whether neighbours are alike, as in a forecast or a spectrum. Classes have no such order."""


def as_scores(actual: Sequence[Any], expected: Sequence[Any], channels: bool) -> Scores | None:
    """Measure each batch's values as scores, unless their shape or type rules that out.

    The classes lie along the last axis or, with `channels`, along the second.
    """
    import numpy as np

    if not all(x.dtype.kind == "f" and x.ndim > 1 for x in expected):
        return None
    axis = 1 if channels else -1
    classes, *other_sizes = {x.shape[axis] for x in expected}
    is_image = expected[0].ndim > 3 and classes in _COLOUR_CHANNELS
    if other_sizes or classes < 2 or is_image or not any(x.size for x in expected):
        return None
    got, wanted = (
        [np.moveaxis(x, axis, -1).reshape(-1, classes) for x in side] for side in (actual, expected)
    )
    same = np.concatenate([x.argmax(1) == y.argmax(1) for x, y in zip(got, wanted)])
    stride = -(-len(same) // max(1, _MOST_SCORES // classes))
    own, right = (_centred(np.concatenate([x[::stride] for x in side])) for side in (got, wanted))
    energy = float(np.square(right).sum())
    if not energy > _FLAT**2 * sum(np.square(x[::stride], dtype=float).sum() for x in wanted):
        return None
    chances = _log_softmax(right)
    return Scores(
        len(same),
        classes,
        float(same.mean()),
        relative_error(own, right),
        float((np.exp(chances) * (chances - _log_softmax(own))).sum(1).mean()),
        float((right[:, 1:] * right[:, :-1]).sum()) > _SMOOTH * energy,
    )


def _centred(rows: Any) -> Any:
    return rows - rows.mean(1, keepdims=True, dtype=float)


def _log_softmax(rows: Any) -> Any:
    import numpy as np

    shifted = rows - rows.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
