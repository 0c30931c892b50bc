"""Means over samples, with how far they could be from those of much more data."""

from __future__ import annotations

import math
from typing import Iterable

_Z = 1.96
_STUDENT = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78}
"""For few degrees of freedom, where the approximation in `_student` is too small."""


class Mean:
    """The mean of values that come in samples, as tokens come in texts.

    The values of one sample are alike, so the uncertainty is that of the samples.
    """

    def __init__(self) -> None:
        self._sums: list[float] = []
        self._counts: list[int] = []

    def add(self, sums: Iterable[float], counts: Iterable[int]) -> None:
        for total, count in zip(sums, counts):
            if count:
                self._sums.append(float(total))
                self._counts.append(int(count))

    @property
    def count(self) -> int:
        return sum(self._counts)

    @property
    def value(self) -> float:
        return sum(self._sums) / self.count

    def interval(self) -> tuple[float, float] | None:
        """Return the 95% confidence interval. One sample has none."""
        samples, mean = len(self._sums), self.value
        if samples < 2:
            return None
        apart = math.hypot(*(s - mean * n for s, n in zip(self._sums, self._counts)))
        reach = _student(samples - 1) * apart * math.sqrt(samples / (samples - 1)) / self.count
        return mean - reach, mean + reach

    def interval_of_share(self) -> tuple[float, float]:
        """The same for zeros and ones. It is at least Wilson's, and so never a single point."""
        count, share = self.count, self.value
        middle = (share + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
        reach = _Z * math.sqrt(share * (1 - share) / count + (_Z / count / 2) ** 2)
        reach /= 1 + _Z**2 / count
        clustered = self.interval() if count > len(self._counts) else None
        low, high = clustered or (share, share)
        return max(0, min(low, middle - reach)), min(1, max(high, middle + reach))


def _student(freedom: int) -> float:
    return _STUDENT.get(freedom) or _Z + 2.4 / freedom + 3.2 / freedom**2
