"""How the engine tells a front about slow work."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Update = Callable[[float, float], None]
"""Takes the amount done and the total known so far."""

Progress = Callable[[str], AbstractContextManager[Update]]
"""Shows a described activity for as long as the context lasts."""


@contextmanager
def silent(description: str) -> Iterator[Update]:
    yield lambda done, total: None
