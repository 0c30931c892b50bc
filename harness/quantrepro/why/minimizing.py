"""Delta debugging: the fewest items for which a test still passes."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import TypeVar

T = TypeVar("T")

_MOST_FOR_PAIRS = 14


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


def fewest_by_pairs(items: Sequence[T], works: Callable[[list[T]], bool]) -> list[T]:
    """Also leave out two that need each other, as a function and its caller do when renamed."""
    kept = fewest(items, works)
    for pair in combinations(kept, 2) if 2 < len(kept) <= _MOST_FOR_PAIRS else ():
        if works(rest := [item for item in kept if item not in pair]):
            return fewest_by_pairs(rest, works)
    return kept
