"""What a bug looks like. In every `text`, `...` stands for anything that varies."""

from __future__ import annotations

import re
from typing import Tuple, Union

Spellings = Union[str, Tuple[str, ...]]


class Symptom:
    """`a | b` is a symptom that shows when either does."""

    kind = ""

    def parts(self) -> tuple[Symptom, ...]:
        return (self,)

    def __or__(self, other: Symptom) -> AnyOf:
        return AnyOf(*self.parts(), *other.parts())


class AnyOf(Symptom):
    def __init__(self, *parts: Symptom) -> None:
        self._parts = parts

    def parts(self) -> tuple[Symptom, ...]:
        return self._parts

    def __str__(self) -> str:
        return ", or ".join(map(str, self._parts))


class Raises(Symptom):
    """An exception: its class's name, a fragment of its message, and where it came from.

    `inside` is the innermost Python function, and `via` one anywhere in the traceback. Each
    argument may be a tuple of spellings.
    """

    kind = "exception"

    def __init__(
        self, type: Spellings, text: Spellings = "", *, inside: Spellings = (), via: Spellings = ()
    ) -> None:
        self.types, self.texts = _spellings(type), _spellings(text)
        self.inside, self.via = _spellings(inside), _spellings(via)
        if not (any(self.texts) or self.inside):
            raise ValueError("Raises needs a text or `inside`: a class alone matches other bugs")

    def __str__(self) -> str:
        text = f": {' / '.join(self.texts)}" if any(self.texts) else ""
        places = self.inside or self.via
        return " / ".join(self.types) + text + (f" (in {' / '.join(places)})" if places else "")


class Warns(Symptom):
    """A line on file descriptor 2, whether Python or native code wrote it."""

    kind = "warning"

    def __init__(self, text: Spellings) -> None:
        self.texts = _spellings(text)
        if not (self.texts and all(self.texts)):
            raise ValueError("Warns needs a text")

    def __str__(self) -> str:
        return " / ".join(self.texts)


class Crashes(Symptom):
    """A fatal signal, such as `SIGSEGV`."""

    kind = "crash"

    def __init__(self, signal: Spellings = "SIGSEGV") -> None:
        self.signals = _spellings(signal)

    def __str__(self) -> str:
        return f"killed by {' / '.join(self.signals)}"


class WrongNumbers(Symptom):
    """The failure of a comparison that names this as its `symptom`, and of no other."""

    kind = "wrong numbers"

    def __init__(self, description: str) -> None:
        self.description = description

    def __str__(self) -> str:
        return self.description


def pattern_of(texts: tuple[str, ...]) -> str:
    """A regular expression that finds any of a symptom's texts."""
    return "|".join("(?s:.*?)".join(map(re.escape, text.split("..."))) for text in texts)


def _spellings(value: Spellings) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)
