"""Running the passes over one predicate, until no step of any pass satisfies it."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import islice
from typing import TypeVar

from quantrepro.reduce.passes import BOLD, THOROUGH
from quantrepro.reduce.reproducer import Array, Pass, Reproducer, Step, Trace

T = TypeVar("T")
Predicate = Callable[[Reproducer], bool]
Tracer = Callable[[Reproducer], Trace]

LEAST_ROOM = 32 * 2**20
"""The bytes of model and data that may be under way at once, or else those of the input."""


class Search(AbstractContextManager["Search"]):
    """Candidates are judged in parallel but taken in order, so timing decides nothing.

    `report` is given the best model after each candidate.
    """

    def __init__(
        self,
        start: Reproducer,
        predicate: Predicate,
        tracer: Tracer,
        *,
        jobs: int = 1,
        report: Callable[[Reproducer], None] = lambda best: None,
    ) -> None:
        self.best = start
        self.tried = 0
        self.deadline: float | None = None
        """On `time.monotonic`'s clock. Past it, a search raises `TimeoutError`."""
        self._predicate, self._tracer, self._report = predicate, tracer, report
        self._jobs = jobs
        self._room = max(start.nbytes, LEAST_ROOM)
        self._pool = ThreadPoolExecutor(jobs)
        self._traced: tuple[Reproducer, Trace] | None = None

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def run(self, bold: Sequence[Pass] = BOLD, thorough: Sequence[Pass] = THOROUGH) -> bool:
        """Shrink `best` as far as it goes, and say whether it went any way."""
        start = self.best
        while self._round(bold) or self._round(thorough):
            pass
        return self.best is not start

    def attempt(self, candidate: Reproducer) -> bool:
        """Take a candidate of any size, if it satisfies the predicate."""
        return self._first([(0, candidate)]) is not None

    def steps(self, each: Pass) -> Iterator[Step]:
        return each(self.best, self._trace)

    def _round(self, passes: Sequence[Pass]) -> bool:
        start = self.best
        for each in passes:
            # After a success, the steps before it would mostly fail again. The next round has them.
            place: int | None = 0
            while place is not None:
                place = self._first(self._candidates(each, place))
        return self.best is not start

    def _candidates(self, each: Pass, start: int) -> Iterator[tuple[int, Reproducer]]:
        for place, step in islice(enumerate(self.steps(each)), start, None):
            self._seconds_left()
            if (candidate := step()) and candidate.size < self.best.size:
                yield place, candidate

    def _first(self, candidates: Iterable[tuple[int, Reproducer]]) -> int | None:
        """Take the first candidate that satisfies the predicate, and return its place."""
        for (place, candidate), satisfied in self._judged(candidates):
            self.tried += 1
            if satisfied:
                self.best = candidate
            self._report(self.best)
            if satisfied:
                return place
        return None

    def _judged(
        self, candidates: Iterable[tuple[int, Reproducer]]
    ) -> Iterator[tuple[tuple[int, Reproducer], bool]]:
        running: deque[tuple[tuple[int, Reproducer], Future[bool]]] = deque()
        for pair in candidates:
            while running and (
                len(running) == self._jobs
                or sum(c.nbytes for (_, c), _ in running) + pair[1].nbytes > self._room
            ):
                yield running[0][0], self._wait(running.popleft()[1])
            running.append((pair, self._pool.submit(self._predicate, pair[1])))
        for pair, future in running:
            yield pair, self._wait(future)

    def _trace(self, name: str) -> Sequence[Array] | None:
        if not self._traced or self._traced[0] is not self.best:
            self._traced = self.best, self._wait(self._pool.submit(self._tracer, self.best))
        return self._traced[1](name)

    def _wait(self, future: Future[T]) -> T:
        return future.result(self._seconds_left())

    def _seconds_left(self) -> float | None:
        if self.deadline is not None and self.deadline <= time.monotonic():
            raise TimeoutError
        return None if self.deadline is None else self.deadline - time.monotonic()
