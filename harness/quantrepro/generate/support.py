"""What an export's script runs on: copies of `judge` and `guest`, and the module that loads them.

They are the files that trials run, unchanged, so an export and a trial cannot come to disagree.
"""

from collections.abc import Iterable
from pathlib import Path

import quantrepro
from quantrepro import guest, judge
from quantrepro.generate.source import tidied

SUPPORT, LIBRARY = "support.py", "library"

_MODULE = '''\
"""The helpers that call any release's quantizer, compare outputs and judge the outcome."""

import sys
from pathlib import Path


def _unload():
    names = [name for name in sys.modules if name.partition(".")[0] == "quantrepro"]
    return {{name: sys.modules.pop(name) for name in names}}


# Under `quantrepro triage` another version of them is loaded already, and must stay in charge.
_loaded = _unload()
sys.path.insert(0, str(Path(__file__).resolve().parent / "{library}"))
try:
    {imports}
finally:
    del sys.path[0]
    if _loaded:
        _unload()
        sys.modules.update(_loaded)
'''


def support_module(names: Iterable[tuple[str, str]]) -> str:
    """Return the text of `support.py`. It offers these names, each given with its module."""
    imports = "\n    ".join(f"from {module} import {name}" for module, name in sorted({*names}))
    return tidied(_MODULE.format(library=LIBRARY, imports=imports), prune_imports=False)


def library_files() -> dict[Path, Path]:
    """Return the source of each file, by its path within an export."""
    top = Path(quantrepro.__file__)
    folders = (Path(package.__file__ or "").parent for package in (judge, guest))
    files = [top, *(file for folder in folders for file in folder.rglob("*.py"))]
    return {LIBRARY / file.relative_to(top.parents[1]): file for file in files}
