"""Whether numbers, or a part of them, have lost their signal."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

from quantrepro.guest.numbers.measures import distance

LOST = 0.7
"""An error of this share of the numbers' variation leaves little more than their mean."""
FEWEST_IN_A_PART = 8

_MUCH_SMALLER, _MUCH_SMALLER_STILL = 16, 32
_DEAD = 1e-6
"""A column this much smaller than the largest is one that training has switched off."""
_MOST_COLUMNS = 4096


def variation(values: Any) -> float:
    """Return the norm of the finite numbers about their mean."""
    import numpy as np

    finite = values[np.isfinite(values)].astype(np.float64)
    return float(np.linalg.norm(finite - finite.mean())) if finite.size else 0.0


def loss(actual: Any, expected: Any) -> float:
    """Return the error as a share of the variation, or of the norm where too little varies."""
    import numpy as np

    size = distance(np.zeros_like(expected), np.where(np.isfinite(expected), expected, 0))
    varies = variation(expected) if expected.size >= FEWEST_IN_A_PART else 0
    signal, error = varies if varies > size * _DEAD else size, distance(actual, expected)
    return error / signal if signal else (float("inf") if error else 0.0)


def lost_part(actual: Sequence[Any], expected: Sequence[Any]) -> str | None:
    """Return the part of a tensor that is lost beside its larger values, given each batch's."""
    import numpy as np

    if len({value.ndim for value in expected}) != 1:
        return None
    for axis in _axes_of_columns(expected):
        got, wanted = (
            np.concatenate([np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis]) for x in side])
            for side in (actual, expected)
        )
        if len(lost := _lost_columns(got, wanted)):
            word = "column" if axis == expected[0].ndim - 1 else "channel"
            return f"{word}{'s' * (len(lost) > 1)} {_spelt_out(lost)}"
    return _lost_under_a_gap(*(np.concatenate([x.ravel() for x in s]) for s in (actual, expected)))


def is_crushed(values: Any, step: float) -> bool:
    """Whether a quarter of the numbers lie within two steps, and a small part of the range."""
    import numpy as np

    ordered = np.sort(values[np.isfinite(values) & (values != 0)])
    count = len(ordered) // 4
    if count < 2:
        return False
    narrowest = (ordered[count:] - ordered[:-count]).min()
    return bool(narrowest <= min(2 * step, (max(ordered[-1], 0) - min(ordered[0], 0)) / 64))


def _axes_of_columns(values: Sequence[Any]) -> Iterator[int]:
    """Yield the axes that can be channels or columns: never the batch, or an image's width."""
    shape = values[0].shape
    last = len(shape) - 1 if len(shape) < 4 or shape[-1] != shape[-2] else 1
    for axis in dict.fromkeys([last, 1]) if len(shape) > 1 else range(len(shape)):
        if {value.shape[axis] for value in values} == {shape[axis]}:
            yield from [axis] if 1 < shape[axis] <= _MOST_COLUMNS else []


def _lost_columns(actual: Any, expected: Any) -> Any:
    import numpy as np

    if len(expected) < FEWEST_IN_A_PART // 2 or not np.isfinite(expected).all():
        return []
    expected = expected.astype(np.float64)
    spread, size = expected.std(0), np.sqrt(np.square(expected).mean(0))
    error = np.sqrt(np.square(actual - expected).mean(0))
    lost = (error >= LOST * spread) & (error >= size / 10) & (size > _DEAD * size.max())
    # A Relu that seldom fires, or a Clip that is mostly at a limit, has little to lose.
    for limit in (expected.min(), 0, expected.max()):
        lost &= (expected == limit).mean(0) <= 0.5
    # A range does this by flattening the column, or by giving it the large columns' noise.
    noisy = error >= error[size.argmax()] / 10
    for column in np.flatnonzero(lost & ~noisy):
        lost[column] = len(np.unique(actual[:, column])) <= min(4, len(actual) // 3)
    narrow = lost & (spread <= spread.max() / _MUCH_SMALLER_STILL)
    small = lost & (size <= size.max() / _MUCH_SMALLER_STILL)
    if small.mean() >= 0.5 or narrow.mean() >= 0.25:
        return np.flatnonzero(narrow | small)
    # Trained channels come in all sizes, so a few count only if they are of another order.
    apart = narrow & (spread <= np.percentile(spread[~narrow], 25) / _MUCH_SMALLER_STILL)
    apart &= spread <= spread.max() / (4 * _MUCH_SMALLER_STILL)
    return np.flatnonzero(apart) if apart.mean() >= 1 / 64 else []


def _lost_under_a_gap(actual: Any, expected: Any) -> str | None:
    """Look at the small numbers, where there are large ones and none in between."""
    import numpy as np

    sizes = np.abs(expected.astype(np.float64))
    ordered = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)])
    ordered = ordered[max(FEWEST_IN_A_PART, len(ordered) // 10) - 1 :]
    gaps = np.flatnonzero(ordered[1:] >= ordered[:-1] * _MUCH_SMALLER)
    if not len(gaps):
        return None
    top = ordered[gaps[-1]]
    under = sizes <= top
    lost = loss(actual[under], expected[under]) >= LOST
    return f"the values up to ±{top:.2g}" if lost else None


def _spelt_out(places: Any) -> str:
    if len(places) > 2 and places[-1] - places[0] == len(places) - 1:
        return f"{places[0]} to {places[-1]}"
    more = f" and {len(places) - 4} more" if len(places) > 4 else ""
    return ", ".join(map(str, places[:4])) + more
