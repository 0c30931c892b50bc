"""Spreading work over threads, a stack at a time, while later stacks are being made."""

import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Container, Generator, Iterable
from contextlib import suppress
from queue import SimpleQueue
from typing import Generic, TypeVar

from quantrepro.errors import NoAnswer, NotInstallable, Stopped
from quantrepro.stacks.stack import Stack
from quantrepro.trials.engine import Engine

T = TypeVar("T")
Task = tuple[Stack, Callable[[], T]]

_AHEAD = 2
"""How many fork servers may start early. An import is too long to leave until a core is free."""


def default_jobs() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def sweep(
    engine: Engine,
    tasks: Iterable[Task[T]],
    jobs: int | None = None,
    forking: Container[Stack] = (),
) -> Generator[T]:
    """Yield each task's result as it comes. Stacks are taken in the order of their first task.

    The stacks in `forking` will need a fork server, and get it shortly before their turn.
    """
    jobs = jobs or default_jobs()
    room = threading.Semaphore(jobs + _AHEAD)
    board = _Board(tasks)
    finished: SimpleQueue[tuple[T] | BaseException] = SimpleQueue()
    total = sum(map(len, board.queues.values()))

    def make_stacks() -> None:
        for stack in board.queues:
            with suppress(NoAnswer, NotInstallable, Stopped):  # its tasks will say so
                if not board.abandoned:
                    engine.stacks.get(stack)

    def warm_stacks() -> None:
        for stack in board.queues:
            room.acquire()
            with suppress(NoAnswer, NotInstallable, Stopped, OSError):
                if stack in forking and board.queues[stack] and not board.abandoned:
                    engine.warm(stack)

    def work() -> None:
        stack = None
        try:
            while task := board.take(stack):
                stack, perform = task
                finished.put((perform(),))
                if board.finish(stack):
                    engine.release(stack)
                    room.release()
        except BaseException as error:
            finished.put(error)

    for target in [make_stacks, warm_stacks, *[work] * min(jobs, total)]:
        threading.Thread(target=target, daemon=True).start()
    try:
        for _ in range(total):
            result = finished.get()
            if isinstance(result, BaseException):
                raise result
            yield result[0]
    finally:
        board.abandoned = True
        room.release(len(board.queues) + 1)


class _Board(Generic[T]):
    """Who does what. A thread stays with its stack, and joins another's only at the end."""

    def __init__(self, tasks: Iterable[Task[T]]) -> None:
        self.queues: dict[Stack, deque[Callable[[], T]]] = {}
        for stack, perform in tasks:
            self.queues.setdefault(stack, deque()).append(perform)
        self.abandoned = False
        self._untouched = deque(self.queues)
        self._running = Counter[Stack]()
        self._lock = threading.Lock()

    def take(self, stack: Stack | None) -> Task[T] | None:
        with self._lock:
            if not (stack and self.queues[stack]):
                longest = max(self.queues, key=lambda other: len(self.queues[other]))
                stack = self._untouched.popleft() if self._untouched else longest
            if self.abandoned or not self.queues[stack]:
                return None
            self._running[stack] += 1
            return stack, self.queues[stack].popleft()

    def finish(self, stack: Stack) -> bool:
        """Note that a task has ended, and say whether it was its stack's last."""
        with self._lock:
            self._running[stack] -= 1
            return not (self._running[stack] or self.queues[stack])
