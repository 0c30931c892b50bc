"""Delta debugging: the fewest items for which a test still passes."""

from collections.abc import Callable, Sequence
from itertools import combinations
from math import comb
from typing import TypeVar

T = TypeVar("T")

_MOST_CHOICES = 70


def fewest(items: Sequence[T], works: Callable[[list[T]], bool]) -> list[T]:
    """The test must pass for all the items. No single one can be left out of the result."""
    kept, size = list(items), len(items)
    while kept:
        size, count = max(1, min(size, len(kept)) // 2), len(kept)
        # From the end, since in source what is used comes before its use.
        for end in range(count, 0, -size):
            if works(rest := [*kept[: max(end - size, 0)], *kept[end:]]):
                kept = rest
        if size == 1 and len(kept) == count:
            break
    return kept


def very_fewest(items: Sequence[T], works: Callable[[list[T]], bool]) -> list[T]:
    """Also get rid of items that only need each other, as a function and its callers can.

    None of those can be left out alone, so this tries keeping one, two or three of the items.
    """
    kept = fewest(items, works)
    sizes = (
        size for size in (1, 2, 3) if size < len(kept) and comb(len(kept), size) <= _MOST_CHOICES
    )
    choices = (list(choice) for size in sizes for choice in combinations(kept, size))
    return next(filter(works, choices), kept)
