"""Running a scenario with some of ORT's Python files replaced as they are imported.

Making a stack for each of `why`'s experiments would take ten times as long.
"""

from __future__ import annotations

import importlib.util
import os
import sys
import threading
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import FrameType
from typing import Any, Mapping

from quantrepro.guest.files import outbox
from quantrepro.guest.jobs import run_scenario
from quantrepro.judge.observation import Observation

CALLS_FILE = "calls"


def run_patched(
    record: Observation,
    module: str,
    scenario: str,
    control: bool,
    files: Mapping[str, str],
    traced: bool,
) -> None:
    """`files` names the file that stands in for each of some paths within the package.

    If `traced`, it hands back `CALLS_FILE`, with the file and first line of all of ORT's code that
    ran. That is up to date even after a crash.
    """
    spec: Any = importlib.util.find_spec("onnxruntime")
    package = Path(spec.origin).parent
    for name, loaded in list(sys.modules.items()):  # native code cannot be imported twice
        is_python = str(vars(loaded).get("__file__")).endswith(".py") if loaded else False
        if name.partition(".")[0] == "onnxruntime" and is_python:
            del sys.modules[name]
    _replace_source(package, {str(package / name): file for name, file in files.items()})
    if traced:
        _trace(package, outbox() / CALLS_FILE)
    run_scenario(record, module, scenario, control)


def _replace_source(package: Path, stand_ins: Mapping[str, str]) -> None:
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, fullname: str) -> Any:
        other = stand_ins.get(str(loader.path))
        return usual(SourceFileLoader(fullname, other) if other else loader, fullname)

    class NewModules:
        def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
            place = package.parent.joinpath(*name.split("."))
            files = filter(stand_ins.__contains__, [f"{place}.py", str(place / "__init__.py")])
            file = next(files, None)
            return importlib.util.spec_from_file_location(name, file) if file else None

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    sys.meta_path.append(NewModules())


def _trace(package: Path, log: Path) -> None:
    start, seen = f"{package}{os.sep}", set()
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)

    def on_call(frame: FrameType, event: str, argument: Any) -> None:
        file, line = frame.f_code.co_filename, frame.f_code.co_firstlineno
        if (file, line) not in seen and file.startswith(start):
            seen.add((file, line))
            os.write(descriptor, f"{Path(file[len(start) :]).as_posix()}:{line}\n".encode())

    threading.settrace(on_call)
    sys.settrace(on_call)
