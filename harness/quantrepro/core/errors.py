"""The failures that quantrepro explains in a sentence, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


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


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    """The error for a mistyped name, with the nearest known ones."""
    names = list(known)
    nearest = [other for other in names if name.lower() in other.lower()][:3]
    nearest = nearest or get_close_matches(name, names, n=3, cutoff=0)
    hint = f"Nearest: {', '.join(nearest)}." if nearest else "There are none."
    return BadInput(f"Unknown {kind} {name!r}. {hint}")
