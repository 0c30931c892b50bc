"""Commands for a reader to paste into this machine's shell."""

import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path


def command_line(words: Iterable[str]) -> str:
    """Return a command for a POSIX shell or, on Windows, for PowerShell."""
    return " ".join(map(_for_windows if sys.platform == "win32" else _for_posix, words))


def _for_posix(word: str) -> str:
    """Quote the home folder apart, so that a shared command can have a bare `~` in its place."""
    for home in (Path.home(), Path.home().resolve()) if "/" in word else ():
        if word.startswith(f"{home}/") and (rest := word.removeprefix(f"{home}/")):
            return f"{shlex.quote(str(home))}/{shlex.quote(rest)}"
    return shlex.quote(word)


def _for_windows(word: str) -> str:
    """cmd.exe knows only double quotes, so those are used wherever PowerShell expands nothing."""
    if re.fullmatch(r"[\w./\\:=+-]+", word):  # C:\models\a.onnx
        return word
    if not re.search(r'[$`"\u201c-\u201e]', word):
        return f'"{word}"'
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
