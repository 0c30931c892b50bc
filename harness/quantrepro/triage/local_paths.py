"""Keeping this machine's folders, and so its user's name, out of an answer for a public thread."""

import re
from pathlib import PurePath

from quantrepro.guest.scripts import MIRROR

_SLASH, _NAME = r"[/\\]+", r"[^/\\\n]+"
"""Windows takes either slash, and `repr` doubles a backslash."""
# C:\Users\Ann Lee\, /Users/ann/ and /home/ann/, less the last slash
_ANY_HOME = (
    rf"(?:[a-z]:{_SLASH}Users{_SLASH}[^/\\\n:*?\"<>|]+|(?-i:/Users|/home)/[^/\s'\"]+)(?=[/\\])"
)
# The folders before python3.11/runpy.py, or on Windows before Lib\runpy.py, in a traceback
_PYTHON = r'(?<=File ")[^"\n]*(?:/lib/(?=python3\.\d+/)|\\(?=Lib\\))(?![^"\n]*site-packages)'
#   File "/home/me/quantrepro/guest/trial.py", line 9, in run, with the source lines under it
_OUR_FRAME = re.compile(r'  File ".*quantrepro[/\\]guest[/\\].*\n(?:    .*\n)*')


def without_local_paths(text: str, cache: PurePath, home: PurePath) -> str:
    """Remove our own frames and the folders of the cache and of Python. A home becomes `~`."""
    run = f"runs/{_NAME}/{_NAME}/(?:work/)?(?:{MIRROR}/)?"
    stack = f"stacks/{_NAME}/(?:lib/python{_NAME}/|lib/|bin/|Scripts/)?"
    within = re.sub(r"(?<!\^)/", lambda _: _SLASH, f"/(?:{run}|{stack})?")
    text = re.sub(f"(?i){_spellings(cache)}{within}|{_PYTHON}", "", _OUR_FRAME.sub("", text))
    own = [rf"{_spellings(home)}(?![\w.-])"] if home.name else []
    return re.sub(rf"(?i)(?<![\w.-])(?:{'|'.join([*own, _ANY_HOME])})", "~", text)


def _spellings(folder: PurePath) -> str:
    """Return a regular expression for a folder, whichever slashes it is written with."""
    root, *names = map(re.escape, folder.as_posix().split("/"))
    return f"{root}{_SLASH if root else '/'}{_SLASH.join(names)}"
