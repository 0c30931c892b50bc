"""Comparing rows of scores as distributions, a few rows at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

WORST = 1e6
"""Stands for an error that is infinite or NaN, which JSON cannot hold."""
_NUMBERS_AT_ONCE = 500_000
_LEAST_PROBABILITY = 1e-7


class ComparedRows(NamedTuple):
    """Each field has a number for each row."""

    divergences: Any
    same_top: Any
    own_normalizers: Any
    right_normalizers: Any
    """What a side's scores are above their log probabilities."""
    margins: Any
    """The float model's top score less its second, or 0 where that is infinite."""
    margin_changes: Any


def compare_rows(actual: Any, expected: Any, are_probabilities: bool) -> ComparedRows:
    import numpy as np

    def as_logits(rows: Any) -> Any:
        if are_probabilities and not rows.min() < 0:
            return np.log(rows.clip(_LEAST_PROBABILITY), dtype=float)
        return rows.astype(float)

    pairs = zip(in_parts(actual), in_parts(expected))
    parts = [_compare(as_logits(got), as_logits(wanted)) for got, wanted in pairs]
    return ComparedRows(*map(np.concatenate, zip(*parts)))


def in_parts(rows: Any) -> list[Any]:
    step = max(1, _NUMBERS_AT_ONCE * len(rows) // max(1, rows.size))
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def _compare(got: Any, wanted: Any) -> ComparedRows:
    import numpy as np

    rows, top = np.arange(len(wanted)), wanted.argmax(1)
    (own, _), (right, chances) = _softmax(got), _softmax(wanted)
    apart = np.where(chances > 0, wanted - got, 0)
    divergences = np.nan_to_num((chances * apart).sum(1) + own - right, nan=WORST).clip(0, WORST)
    chances[rows, top] = -1
    second = chances.argmax(1)
    changed, margins = (side[rows, top] - side[rows, second] for side in (got, wanted))
    finite, same = np.isfinite(margins), (got.argmax(1) == top) & ~np.isnan(own)
    changes = np.where(finite, np.abs(changed - margins), 0)
    return ComparedRows(divergences, same, own, right, np.where(finite, margins, 0), changes)


def _softmax(rows: Any) -> tuple[Any, Any]:
    """Return the logarithm of each row's normalizer, and the probabilities."""
    import numpy as np

    top = rows.max(1, keepdims=True)
    chances = np.exp(rows - top)
    total = chances.sum(1, keepdims=True)
    chances /= total
    return (top + np.log(total))[:, 0], chances
