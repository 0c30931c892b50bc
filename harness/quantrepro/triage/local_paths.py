"""Keeping this machine's folders, and so its user's name, out of an answer for a public thread."""

import re
from pathlib import PurePath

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


def without_local_paths(text: str, cache: PurePath, home: PurePath) -> str:
    """Remove our own frames and the folders of the cache and of Python. A home becomes `~`."""
    run = f"runs/NAME/(?:NAME/(?:work/)?(?:{MIRROR}/)?)?"
    stack = "stacks/NAME/(?:lib/pythonNAME/|lib/|bin/|Scripts/)?"
    within = f"/(?:{run}|{stack})?".replace("/", _SLASH).replace("NAME", _NAME)
    text = re.sub(f"(?i){_spellings(cache)}{within}|{_PYTHON}", "", _OUR_FRAME.sub("", text))
    own = [rf"{_spellings(home)}(?![\w.-])"] if home.name else []
    return re.sub(rf"(?i)(?<![\w.-])(?:{'|'.join([*own, _ANY_HOME])})", "~", text)


def _spellings(folder: PurePath) -> str:
    """Return a regular expression for a folder, with any slashes, and as a crash spells `Zoë`."""
    root, *names = folder.as_posix().split("/")
    escaped = ((name, name.encode("ascii", "backslashreplace").decode()) for name in names)
    either = (f"(?:{'|'.join(map(re.escape, dict.fromkeys(forms)))})" for forms in escaped)
    return f"{re.escape(root)}{_SLASH if root else '/'}{_SLASH.join(either)}"
