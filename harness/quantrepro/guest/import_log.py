"""Noting where a job's processes import ORT from, so that the host can check the release.

A script's own children load a copy of this file as `sitecustomize`, so it imports nothing of ours.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any

IMPORTS_FILE = "imports"
_VARIABLE = "QUANTREPRO_IMPORTS"


class _Watcher:
    """An import finder that finds nothing. Importing ORT always imports `onnxruntime.capi`."""

    def __init__(self, log: str) -> None:
        self.log = log

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "onnxruntime.capi":
            self.note()

    def note(self) -> None:
        module = sys.modules.get("onnxruntime")
        if file := getattr(module, "__file__", None):
            with suppress(OSError), open(self.log, "a", encoding="utf-8") as log:
                log.write(f"{getattr(module, '__version__', '')}\t{file}\n")


def watch_imports(log: str) -> _Watcher:
    """Append a line to `log` for ORT: its version, if that is known yet, and its file."""
    watcher = _Watcher(log)
    watcher.note()
    sys.meta_path.insert(0, watcher)
    return watcher


def watch_children(folder: str) -> None:
    """Make any Python that this process starts write to the log in the job's `folder` too."""
    site = os.path.join(folder, "site")
    os.mkdir(site)
    with open(__file__, "rb") as own, open(os.path.join(site, "sitecustomize.py"), "wb") as copy:
        copy.write(own.read())
    os.environ.update({"PYTHONPATH": site, _VARIABLE: os.path.join(folder, IMPORTS_FILE)})


if __name__ == "sitecustomize" and _VARIABLE in os.environ:
    watch_imports(os.environ[_VARIABLE])
