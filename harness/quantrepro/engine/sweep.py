"""Spreading work over threads, a stack at a time, while later stacks are being made."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Container, Generator, Iterable, Mapping
from contextlib import suppress
from queue import SimpleQueue
from typing import Generic, TypeVar

from quantrepro.core.errors import BadInput, NoAnswer, NotInstallable, Stopped
from quantrepro.engine.container import core_limits
from quantrepro.engine.engine import Engine
from quantrepro.stacks.stack import Stack

T = TypeVar("T")
Tasks = Mapping[Stack, Iterable[Callable[[], T]]]

_AHEAD = 2
"""How many fork servers may start early. An import is too long to leave until a core is free."""
_MOST_UNREAD = 64
"""How far the tasks may run ahead of whoever reads their results."""


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *core_limits()])


def by_stack(tasks: Iterable[tuple[Stack, Callable[[], T]]]) -> Tasks[T]:
    grouped: dict[Stack, list[Callable[[], T]]] = {}
    for stack, task in tasks:
        grouped.setdefault(stack, []).append(task)
    return grouped


def sweep(
    engine: Engine, tasks: Tasks[T], jobs: int | None = None, forking: Container[Stack] = ()
) -> Generator[T]:
    """Yield each task's result as it comes. A stack's tasks are drawn one by one, and may not end.

    The stacks in `forking` will need a fork server, and get it shortly before their turn.
    """
    jobs = jobs or default_jobs()
    servers, unread = threading.Semaphore(jobs + _AHEAD), threading.Semaphore(jobs + _MOST_UNREAD)
    board = _Board(tasks)
    finished: SimpleQueue[tuple[T] | BaseException | None] = SimpleQueue()

    def make_stacks() -> None:
        for stack in tasks:
            with suppress(BadInput, NoAnswer, NotInstallable, Stopped):  # its tasks will say so
                if stack in board.open:
                    engine.stacks.get(stack)

    def warm_stacks() -> None:
        for stack in tasks:
            servers.acquire()
            with suppress(BadInput, NoAnswer, NotInstallable, Stopped, OSError):
                if stack in forking and stack in board.open:
                    engine.warm(stack)

    def work() -> None:
        try:
            while stack := board.join():
                while unread.acquire() and (task := board.take(stack)):
                    finished.put((task(),))
                unread.release()
                if board.leave(stack):
                    engine.release(stack)
                    servers.release()
            finished.put(None)
        except BaseException as error:
            finished.put(error)

    for target in [make_stacks, warm_stacks, *[work] * jobs]:
        threading.Thread(target=target, daemon=True).start()
    try:
        for _ in range(jobs):
            while result := finished.get():
                if isinstance(result, BaseException):
                    raise result
                unread.release()
                yield result[0]
    finally:
        board.abandon()
        servers.release(len(tasks) + 1)
        unread.release(jobs)


class _Board(Generic[T]):
    """Who does what. A thread stays with its stack, and joins another's only at the end."""

    def __init__(self, tasks: Tasks[T]) -> None:
        self.open = {stack: iter(each) for stack, each in tasks.items()}
        """The stacks that may have more tasks."""
        self._threads = Counter[Stack]()
        self._lock = threading.Lock()

    def join(self) -> Stack | None:
        """Return the first of the open stacks that have the fewest threads."""
        with self._lock:
            if stack := min(self.open, key=self._threads.__getitem__, default=None):
                self._threads[stack] += 1
            return stack

    def take(self, stack: Stack) -> Callable[[], T] | None:
        with self._lock:
            if not (task := next(self.open.get(stack, iter(())), None)):
                self.open.pop(stack, None)
            return task

    def leave(self, stack: Stack) -> bool:
        """Return whether this was the stack's last thread."""
        with self._lock:
            self._threads[stack] -= 1
            return not self._threads[stack]

    def abandon(self) -> None:
        with self._lock:
            self.open = {}
