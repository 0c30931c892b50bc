"""Admitting memory-heavy jobs only as they fit, across all the runs that share a cache."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from quantrepro.cache import Cache
from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.engine.container import memory_limits
from quantrepro.engine.watchdog import GIB
from quantrepro.guest.case import LITTLE_MEMORY_GIB

_HEADROOM_GIB = 0.5
"""For the host, the fork servers and the small trials that run meanwhile."""


def capacity_gib() -> float:
    """Return what heavy jobs may use together."""
    if chosen := os.environ.get("QUANTREPRO_MEMORY_GIB"):
        try:
            return float(chosen)
        except ValueError:
            raise BadInput(f"QUANTREPRO_MEMORY_GIB must be a number, not {chosen!r}.") from None
    total = min([psutil.virtual_memory().total, *memory_limits()])
    return total / GIB - _HEADROOM_GIB


def why_too_much(gib: float) -> str:
    """Return why a job can never have this much memory here, or nothing if it can."""
    if gib <= LITTLE_MEMORY_GIB or gib <= (capacity := capacity_gib()):
        return ""
    return (
        f"it needs {gib:g} GiB of memory, and {capacity:.1f} GiB can be had here. "
        "--quick leaves such scenarios out."
    )


@contextmanager
def reserved(cache: Cache, gib: float) -> Iterator[None]:
    """Wait until `gib` is free of other reservations. Raises `NoAnswer` if it never could be."""
    if gib <= LITTLE_MEMORY_GIB:
        yield
        return
    if reason := why_too_much(gib):
        raise NoAnswer(reason)
    ticket = cache.scratch / f"memory-{threading.get_ident()}-{time.time_ns()}-{gib}"
    while not _claim(cache, ticket, capacity_gib() - gib):
        cache.pause(0.1)
    try:
        yield
    finally:
        ticket.unlink(missing_ok=True)


def _claim(cache: Cache, ticket: Path, room: float) -> bool:
    with cache.locked("runs"):
        tickets = [path for run in cache.live_runs() for path in run.glob("memory-*")]
        if sum(float(path.name.split("-")[-1]) for path in tickets) > room:
            return False
        ticket.touch()
    return True
