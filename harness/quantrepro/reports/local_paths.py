"""Keeping this machine's folders, and so its user's name, out of what is made for sharing."""

import re
from functools import lru_cache
from pathlib import Path, PurePath

from quantrepro.cache import cache_root
from quantrepro.guest.scripts import MIRROR

_SLASH = r"[/\\]+"
"""Windows takes either slash, and `repr` doubles a backslash."""
_NAME = r"[^/\\\s'\"]+"  # run-a1_b2, ort-1.11.0+onnx-1.9.0-5782f0233b
# C:\Users\Ann Lee\, /Users/ann/ and /home/ann/, less the last slash
_ANY_HOME = (
    rf"(?:[a-z]:{_SLASH}Users{_SLASH}[^/\\\n:*?\"<>|]+|(?-i:/Users|/home)/[^/\s'\"]+)(?=[/\\])"
)
# The folders before python3.11/runpy.py, or on Windows before Lib\runpy.py, in a traceback
_PYTHON = r'(?<=File ")[^"\n]*(?:/lib/(?=python3\.\d+/)|\\(?=Lib\\))(?![^"\n]*site-packages)'
#   File "/home/me/quantrepro/guest/trial.py", line 9, in run, with the source lines under it
_OUR_FRAME = re.compile(r'  File ".*quantrepro[/\\]guest[/\\].*\n(?:    .*\n)*')


def shareable(text: str) -> str:
    """Return a text whose paths start from the working folder, the cache or `~`."""
    if "/" not in text and "\\" not in text:
        return text
    return _shortened(text, cache_root(), Path.home(), Path.cwd())


def from_home(path: Path) -> str:
    """Return a resolved path that holds from any working folder, with `~` for the home."""
    home = Path.home().resolve()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else str(path)


def without_local_paths(text: str, cache: PurePath, home: PurePath) -> str:
    """Remove our own frames and the folders of the cache and of Python. A home becomes `~`."""
    return _shortened(_OUR_FRAME.sub("", text), cache, home, None)


def _shortened(text: str, cache: PurePath, home: PurePath, working: PurePath | None) -> str:
    for pattern, replacement in _replacements(cache, home, working):
        text = pattern.sub(replacement, text)
    return text


@lru_cache
def _replacements(
    cache: PurePath, home: PurePath, working: PurePath | None
) -> list[tuple[re.Pattern[str], str]]:
    python = "lib/pythonNAME/|lib/|bin/|Scripts/"
    run = f"runs/NAME/(?:NAME/(?:work/|{python})?(?:{MIRROR}(?=/))?)?"
    stack = f"stacks/NAME/(?:{python})?"
    within = f"/(?:{run}|{stack})?".replace("/", _SLASH).replace("NAME", _NAME)
    found = {f"{_spellings(cache)}{within}|{_PYTHON}": ""}
    # From above the home, a relative path would still hold the user's name.
    if working and working.name and not home.is_relative_to(working):
        found[rf"(?<![\w.~/-]){_spellings(working)}(?![^/\\\s'\"`])"] = "."
    homes = {home, Path(home).resolve()} if home.name else ()
    own = [rf"{_spellings(each)}(?![\w.-])" for each in homes]
    found[rf"(?<![\w.-])(?:{'|'.join([*own, _ANY_HOME])})"] = "~"
    return [(re.compile(pattern, re.IGNORECASE), short) for pattern, short in found.items()]


def _spellings(folder: PurePath) -> str:
    """Return a regular expression for a folder, with any slashes, and as a crash spells `Zoë`."""
    root, *names = folder.as_posix().split("/")
    escaped = ((name, name.encode("ascii", "backslashreplace").decode()) for name in names)
    either = (f"(?:{'|'.join(map(re.escape, dict.fromkeys(forms)))})" for forms in escaped)
    return f"{re.escape(root)}{_SLASH if root else '/'}{_SLASH.join(either)}"
