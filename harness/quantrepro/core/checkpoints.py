"""When a long job should save what it has, so that killing it loses little."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_FIRST_SECONDS, _LEAST_SECONDS_BETWEEN = 1, 2


class Checkpoints:
    """They are spaced so that they take no more than `share` of the job's time."""

    def __init__(self, share: float = 0.2) -> None:
        self._share, self._began = share, time.monotonic()
        self._next = self._began + _FIRST_SECONDS

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    @contextmanager
    def taking(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        cost = time.monotonic() - began
        self._next = max(began + cost / self._share, began + cost + _LEAST_SECONDS_BETWEEN)
