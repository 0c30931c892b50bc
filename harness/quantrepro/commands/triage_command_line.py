"""The command that gives a triage's answer again: as it can be pasted here, and for a thread."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from quantrepro.core.shell import command_line

Word = str | Path
"""A path's folders belong to this machine."""


class Again(NamedTuple):
    words: Sequence[Word]
    """What follows `quantrepro triage`."""
    arguments: Sequence[str]
    """A script's own."""

    def here(self) -> str:
        return self._line([*map(str, self.words), "--verbose"], self.arguments)

    def shared(self) -> str:
        names = [word.name or "." if isinstance(word, Path) else word for word in self.words]
        return self._line(names, list(map(_without_folders, self.arguments)))

    def _line(self, words: Sequence[str], arguments: Sequence[str]) -> str:
        return command_line(["quantrepro", "triage", *words, *["--"] * bool(arguments), *arguments])


def option_words(*groups: object) -> Iterator[Word]:
    """Yield the options of these dataclasses that were given."""
    for given in groups:
        for name, value in vars(given).items():
            if value != getattr(type(given)(), name):
                flag = f"--{name.strip('_').replace('_', '-')}"
                for one in value if isinstance(value, tuple) else [value]:
                    is_path = isinstance(one, Path) or name == "check" or str(one).endswith(".whl")
                    is_path |= name == "processor" and os.path.isdir(one)
                    yield from [flag] if one is True else [flag, Path(one) if is_path else str(one)]


def _without_folders(argument: str) -> str:
    flag, equals, value = argument.rpartition("=")
    is_local = os.path.isabs(value) and os.path.exists(value)
    return f"{flag}{equals}{Path(value).name}" if is_local else argument
