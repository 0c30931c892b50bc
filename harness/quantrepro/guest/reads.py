"""Finding the user's files that a model's function reads, so that a change to one rebuilds it."""

from __future__ import annotations

import os
import sys
from functools import lru_cache
from pathlib import Path
from types import FrameType
from typing import Any, Callable

_LONGEST_PATH = 4096
"""Longer values are no paths, and may be gigabytes of weights."""
_ASKS_IF_IT_EXISTS = ("exists", "is_file", "isfile")
_LISTS_FOR_ITS_CALLER = ("os", "glob", "pathlib", "shutil", "contextlib")


def files_read_by(function: Callable[[], None], job_folder: Path) -> list[str]:
    """Call a function, and return the files that it read or asked for, and the folders it listed.

    Python reports what it opens. What native code or another process opens it does not, so any
    path counts that the user's code passes to a function or gets back from one.
    """
    found: set[str] = set()
    libraries = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    libraries += [os.path.dirname(os.__file__), str(Path(__file__).parents[1])]
    libraries += [str(job_folder), "/proc", "/sys", "/dev"]
    ignored = tuple(os.path.join(folder, "") for folder in libraries)

    @lru_cache(maxsize=None)
    def is_users(file: str) -> bool:
        return not file.startswith(("<", *ignored))

    def note(value: Any, *, if_file: bool = False) -> None:
        short = isinstance(value, (str, bytes)) and len(value) <= _LONGEST_PATH
        if short or isinstance(value, os.PathLike):
            try:
                path = os.path.abspath(os.fsdecode(value))
            except (AttributeError, TypeError, OSError):  # a Path that is still being made
                return
            if is_users(os.path.join(path, "")) and (not if_file or os.path.isfile(path)):
                found.add(path)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            importing = sys._getframe(1).f_code.co_filename.startswith("<frozen importlib")
            if not (importing or arguments[2] & os.O_WRONLY):
                note(arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            if is_users(_caller(sys._getframe(1)).f_code.co_filename):
                note(arguments[0])
        elif event in ("os.symlink", "os.link"):
            note(arguments[0])
        elif event in ("subprocess.Popen", "os.system"):
            command = arguments[1 if event == "subprocess.Popen" else 0]
            for argument in command if isinstance(command, (list, tuple)) else [command]:
                for word in [argument, *os.fsdecode(argument).split()]:
                    note(word, if_file=True)

    def trace(frame: FrameType, event: str, result: Any) -> Any:
        if event == "return":
            note(result, if_file=True)
        elif event == "call" and frame.f_back and is_users(frame.f_back.f_code.co_filename):
            for value in list(frame.f_locals.values()):
                note(value, if_file=frame.f_code.co_name not in _ASKS_IF_IT_EXISTS)
            frame.f_trace_lines = False
            return trace
        return None

    sys.addaudithook(audit)
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(None)
    for module in list(sys.modules.values()):
        note(getattr(module, "__dict__", {}).get("__file__"), if_file=True)
    return sorted(found)


def _caller(frame: FrameType) -> FrameType:
    while (
        frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _LISTS_FOR_ITS_CALLER
    ):
        frame = frame.f_back
    return frame
