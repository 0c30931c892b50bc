"""The one comparison of outputs. Another shape, or a stray NaN, is infinitely far."""

from __future__ import annotations

from typing import Any, Sequence

Outputs = Sequence[Sequence[Any]]
"""For each batch, a model's outputs."""


def output_error(actual: Outputs, expected: Outputs, lengths_vary: bool) -> float:
    """Return the largest relative error of any output, each taken over all the batches.

    Labels and indices flip on near ties, so they count only in a model that has no other outputs.
    `lengths_vary` says whether ordinary rounding can change the length of this model's outputs.
    """
    if len(actual[0]) != len(expected[0]):
        return float("inf")
    pairs = [(list(a), list(e)) for a, e in zip(zip(*actual), zip(*expected))]
    if any((x is None) != (y is None) for a, e in pairs for x, y in zip(a, e)):
        return float("inf")
    if any(_shape(x) != _shape(y) for a, e in pairs for x, y in zip(a, e)):
        if not lengths_vary:
            return float("inf")
        pairs = [(_sizes(a), _sizes(e)) for a, e in pairs]
    flat = [(flattened(a), flattened(e)) for a, e in pairs]
    numbers = [
        relative_error(a, e)
        for a, e in flat
        if e.dtype.kind in "fc" or (e.itemsize == 1 and e.dtype.kind != "b")
    ]
    return max(numbers or [float((a != e).mean()) if e.size else 0 for a, e in flat])


def relative_error(actual: Any, expected: Any) -> float:
    """Return the norm of the difference, over the norm of what was expected."""
    import numpy as np

    difference, reference = _difference(actual, expected)
    distance, size = float(np.linalg.norm(difference)), float(np.linalg.norm(reference))
    return distance / size if size else (float("inf") if distance else 0.0)


def largest_difference(actual: Any, expected: Any) -> float:
    return float(_difference(actual, expected)[0].max(initial=0))


def flattened(values: Sequence[Any]) -> Any:
    """Return one vector, from tensors, from sequences of them, or from a classifier's maps."""
    import numpy as np

    def vectors(value: Any) -> list[Any]:
        if isinstance(value, dict):
            return [np.array([value[key] for key in sorted(value)])]
        if isinstance(value, list):
            return [vector for item in value for vector in vectors(item)]
        return [np.ravel(value)]

    return np.concatenate(vectors(list(values)) or [np.zeros(0)])


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value),) if isinstance(value, list) else tuple(getattr(value, "shape", ()))


def _sizes(values: list[Any]) -> list[Any]:
    """Outputs that cannot be lined up are compared by how much they hold."""
    import numpy as np

    return [np.array([float(flattened([value]).size) for value in values])]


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
