"""Noting for the host where a job's processes import ORT from, and whether they call it."""

from __future__ import annotations

import sys
import threading
import traceback
from contextlib import suppress
from types import FrameType
from typing import Any

IMPORTS_FILE = "imports"
CALLED = "called"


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


def watch_calls(log: str) -> None:
    """Append a line to `log` when ORT is first given work. Until then, every call is looked at."""

    def look(frame: FrameType, event: str, argument: Any) -> None:
        if str(frame.f_globals.get("__name__")).startswith("onnxruntime.") and _is_work(frame):
            sys.settrace(None)
            threading.settrace(None)
            with suppress(OSError), open(log, "a", encoding="utf-8") as file:
                file.write(f"{CALLED}\n")

    threading.settrace(look)
    sys.settrace(look)


def _is_work(frame: FrameType) -> bool:
    """What an installed package does while it is imported is no work, and nor is `__str__`."""
    name = frame.f_code.co_name
    importing = any(
        outer.f_code.co_name == "<module>"
        and outer.f_globals.get("__name__") != "__main__"
        and "-packages" in outer.f_code.co_filename  # site-packages, or Debian's dist-packages
        for outer, _ in traceback.walk_stack(frame)
    )
    return not importing and (name == "__init__" or not name.startswith("__"))
