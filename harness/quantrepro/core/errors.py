"""The failures that quantrepro explains in a sentence, without a traceback."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class BadInput(Exception):
    """Bad usage or input: exit status 2."""


class NoAnswer(Exception):
    """Something around a trial failed, so nothing was learnt: verdict `error`, exit status 3."""


class NotInstallable(Exception):
    """A stack cannot exist: verdict `unsupported`."""


class NoWheel(NotInstallable):
    """A stack cannot exist on this platform, which says nothing about its history."""


class Stopped(Exception):
    """The run was closed while this work was under way."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Blame the path that the user gave for a failure to write, unless the disk is full."""
    try:
        yield
    except OSError as error:
        failure = NoAnswer if error.errno == errno.ENOSPC else BadInput
        raise failure(f"{path} cannot be written: {error.strerror}.") from error


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    """Return the error for a mistyped name, with the nearest known ones."""
    names = list(known)
    nearest = [other for other in names if name.lower() in other.lower()][:3]
    nearest = nearest or get_close_matches(name, names, n=3, cutoff=0)
    hint = f"Nearest: {', '.join(nearest)}." if nearest else "There are none."
    return BadInput(f"Unknown {kind} {name!r}. {hint}")
