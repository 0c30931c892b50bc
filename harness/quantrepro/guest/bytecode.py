"""Bytecode for a stack that its jobs cannot write to.

Python compiles a module on its first import, and keeps the result beside it. A confined job cannot,
and would compile all that it imports every time. So it lists those modules, and the host compiles
them.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Iterator

UNCOMPILED_FILE = "uncompiled"


def note_uncompiled(job_folder: Path) -> None:
    """List the imported modules whose bytecode is missing or old, if the host asked for that."""
    with suppress(OSError), (job_folder / UNCOMPILED_FILE).open("r+b") as file:
        file.seek(0, os.SEEK_END)
        file.write(b"".join(os.fsencode(source) + b"\n" for source in _uncompiled()))


def _uncompiled() -> Iterator[str]:
    for module in list(sys.modules.values()):
        with suppress(Exception):  # it has no file, or is no module
            # A lazy module would import all its parts if it were asked in the usual way.
            spec = object.__getattribute__(module, "__spec__")
            cached = os.stat(spec.cached).st_mtime if os.path.exists(spec.cached) else -1
            if cached < os.stat(spec.origin).st_mtime:
                yield spec.origin
