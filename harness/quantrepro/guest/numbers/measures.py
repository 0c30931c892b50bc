"""The measures of outputs. Another shape, or a stray NaN, is infinitely far."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from quantrepro.guest.numbers.alignment import aligned
from quantrepro.guest.outputs import Outputs, as_array, flattened


class Padding(NamedTuple):
    mask: str
    """The input that marks it."""
    real: int
    """That input's value at the positions that are not padding."""


class OutputKind(NamedTuple):
    """What the model says of an output. Its name is only for messages."""

    name: str
    indices: bool = False
    """Whether it comes from an operator such as ArgMax."""
    chosen: bool = False
    """Whether an operator such as TopK decides its rows, so that rounding can reorder them."""
    probabilities: bool = False
    scores: bool = False
    """Whether it holds a score for each class, as what a Softmax gives or an ArgMax reads does."""
    timed: bool = False
    """Whether it comes after a rounding to whole numbers, as a voice's durations get."""
    linear: bool = False
    """Whether a product with weights gives it, as it gives class scores and regressions alike."""
    channels: bool = False
    """Whether a convolution gives it, so that any classes lie along its second axis."""
    vocabulary: int = 0
    """How many rows the model's largest table has. As many scores are those of its tokens."""
    padding: Padding | None = None


def output_error(
    actual: Outputs, expected: Outputs, kinds: Sequence[OutputKind], lengths_vary: bool
) -> float:
    """Return the largest relative error of any output, each taken over all the batches.

    Labels and indices flip on near ties, so they count only in a model that has no other outputs.
    `lengths_vary` says whether ordinary rounding can change the length of this model's outputs.
    """
    if len(actual[0]) != len(expected[0]):
        return float("inf")
    errors: dict[bool, list[float]] = {True: [], False: []}
    for kind, got, wanted in zip(kinds, zip(*actual), zip(*expected)):
        if any((x is None) != (y is None) for x, y in zip(got, wanted)):
            return float("inf")
        missing = 0.0
        if any(_shape(x) != _shape(y) for x, y in zip(got, wanted)):
            pairs = [aligned(*map(as_array, pair)) for pair in zip(got, wanted)]
            if not (lengths_vary and all(pairs)):
                return float("inf")
            missing, (got, wanted) = missing_share(got, wanted), zip(*filter(None, pairs))
        flat, labels = (flattened(got), flattened(wanted)), are_labels(kind, wanted)
        error = 1 - agreement(flat[:1], flat[1:]) if labels else relative_error(*flat)
        errors[labels].append(max(error, missing))
    return max(errors[False] or errors[True])


def are_labels(kind: OutputKind, values: Sequence[Any]) -> bool:
    """Whether only equality counts. Other integers are compared by value."""
    flat = flattened(values)
    return flat.dtype.kind in "bOSU" or (kind.indices and bool((flat == flat // 1).all()))


def agreement(actual: Sequence[Any], expected: Sequence[Any], any_order: bool = False) -> float:
    """Return the share of labels that are the same, in their places or within their rows."""
    import numpy as np

    same = 0
    for got, wanted in zip(actual, expected):
        if any_order and wanted.size and wanted.ndim and wanted.dtype.kind in "iuf":
            rows = zip(*(x.reshape(-1, x.shape[-1]) for x in (got, wanted)))
            same += sum(_in_common(*pair) for pair in rows)
        else:
            same += int(np.sum(got == wanted))
    count = sum(wanted.size for wanted in expected)
    return same / count if count else 1.0


def missing_share(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    """Return the share of numbers that only one side has, given each batch's."""
    sizes = [(flattened([x]).size, flattened([y]).size) for x, y in zip(actual, expected)]
    return sum(abs(x - y) for x, y in sizes) / max(1, sum(map(max, sizes)))


def says_nothing(kind: OutputKind, actual: Sequence[Any], expected: Sequence[Any]) -> str | None:
    """Return why an output can show no error, if that is so."""
    import numpy as np

    got, wanted = (flattened([x for x in side if x is not None]) for side in (actual, expected))
    if not wanted.size:
        return None if got.size else "is empty"
    if wanted.dtype.kind in "bOSU" or kind.indices:
        return None
    if not np.isfinite(wanted).any():
        return "overflows"
    zero = not (wanted[np.isfinite(wanted)].any() or got[np.isfinite(got)].any())
    return ("is all zero" if np.isfinite(wanted).all() else "overflows") if zero else None


def relative_error(actual: Any, expected: Any) -> float:
    """Return the norm of the difference, over the norm of what was expected."""
    import numpy as np

    difference, reference = _difference(actual, expected)
    apart, size = float(np.linalg.norm(difference)), float(np.linalg.norm(reference))
    return apart / size if size else (float("inf") if apart else 0.0)


def distance(actual: Any, expected: Any) -> float:
    import numpy as np

    return float(np.linalg.norm(_difference(actual, expected)[0]))


def largest_difference(actual: Any, expected: Any) -> float:
    return float(_difference(actual, expected)[0].max(initial=0))


def _in_common(first: Any, second: Any) -> int:
    from collections import Counter

    return sum((Counter(first.tolist()) & Counter(second.tolist())).values())


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value),) if isinstance(value, list) else tuple(getattr(value, "shape", ()))


def _difference(actual: Any, expected: Any) -> tuple[Any, Any]:
    import numpy as np

    if np.shape(actual) != np.shape(expected):
        return np.array([np.inf]), np.ones(1)
    if np.asarray(expected).dtype.kind in "OSU":  # strings, or a classifier's maps
        return np.array([0 if np.array_equal(actual, expected) else np.inf]), np.ones(1)
    actual, expected = (np.asarray(x, np.float64).ravel() for x in (actual, expected))
    with np.errstate(invalid="ignore"):
        difference = np.abs(actual - expected)
    if np.isfinite(difference).all():
        return difference, expected
    difference[np.isnan(difference)] = np.inf
    difference[(actual == expected) | (np.isnan(actual) & np.isnan(expected))] = 0
    return difference, expected[np.isfinite(expected)]
