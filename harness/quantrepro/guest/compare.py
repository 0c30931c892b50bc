"""How far apart two tensors are. Another shape, or a stray NaN, is infinitely far."""

from __future__ import annotations

from typing import Any


def relative_error(actual: Any, expected: Any) -> float:
    """The norm of the difference, over the norm of what was expected."""
    import numpy as np

    difference, reference = _difference(actual, expected)
    distance, size = float(np.linalg.norm(difference)), float(np.linalg.norm(reference))
    return distance / size if size else (float("inf") if distance else 0.0)


def largest_difference(actual: Any, expected: Any) -> float:
    return float(_difference(actual, expected)[0].max(initial=0))


def _difference(actual: Any, expected: Any) -> tuple[Any, Any]:
    import numpy as np

    if np.shape(actual) != np.shape(expected):
        return np.array([np.inf]), np.ones(1)
    if np.asarray(expected).dtype.kind in "OSU":  # strings, or a classifier's maps
        return np.array([0 if np.array_equal(actual, expected) else np.inf]), np.ones(1)
    actual, expected = (np.asarray(x, np.float64).ravel() for x in (actual, expected))
    with np.errstate(invalid="ignore"):
        difference = np.abs(actual - expected)
    difference[np.isnan(difference)] = np.inf
    difference[(actual == expected) | (np.isnan(actual) & np.isnan(expected))] = 0
    return difference, expected[np.isfinite(expected)]
