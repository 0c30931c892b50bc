"""The job that runs a user's script as `python SCRIPT` would, or its tests as pytest would."""

from __future__ import annotations

import ast
import atexit
import importlib
import os
import re
import shutil
import sys
import threading
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from quantrepro.guest.observing import note_failure, stage
from quantrepro.guest.origins import origin_of
from quantrepro.judge.observation import Failure, Observation, Stage

MIRROR = "reporters-machine"
"""The folder beside a script under which the paths of the reporter's machine are put."""
SKIPPED = 77
"""The exit status by which a script says that a release lacks something, as in automake."""
# File "venv/onnxruntime/quantization/quantize.py", line 9, in quantize_dynamic
_FRAME = re.compile(r'(?m)^ +File ".*", line \d+, in (\S+)$')


def run_script(
    record: Observation,
    script: str,
    arguments: list[str],
    supplied: dict[str, str | None],
    downloads: str | None,
    cells: bool,
    tests: bool,
) -> None:
    """`supplied` is explained by `Staged`. Model hubs keep their caches in `downloads`."""
    from quantrepro.guest.side_failures import SKIPS, side_failures, watch_script  # slow

    path, folder = Path(script).resolve(), Path.cwd().resolve()
    watch_script(folder.parent)
    _supply(path, folder, supplied)
    os.chdir(path.parent)
    sys.path.insert(0, str(path.parent))
    if downloads:
        os.environ["XDG_CACHE_HOME"] = downloads
    try:
        with stage(Stage.SCENARIO):
            if tests:
                (folder.parent / "pytest.ini").touch()  # or pytest would look further up for one
                _run_tests(path, arguments)
            else:
                _run_as_main(path, arguments, cells)
    except SystemExit as stop:
        if stop.code == SKIPPED:
            record.unsupported = f"the script exited with status {SKIPPED}"
        elif stop.code not in (None, 0):
            # A script that catches an exception and exits has failed of that exception.
            _note(record, stop.__context__ or stop, folder)
    except BaseException as error:
        _note(record, error, folder)
    # What the script itself then raises or exits with is only the consequence.
    noted = side_failures(folder.parent)
    for skip in (each for each in noted if each.type in SKIPS):
        record.inconclusive = (
            f"a test was skipped ({skip.message[:200]}), and may be the one to fail"
        )
    others = [each for each in noted if each.type not in SKIPS]
    if others and not _says_more(record.failure, others[0].origin.accident):
        record.failure = next((each for each in others if each.origin.in_stack), others[0])
        record.stage = Stage.SCENARIO


def _supply(script: Path, folder: Path, supplied: dict[str, str | None]) -> None:
    """Make the reporter's paths absolute, so that they hold in any folder, and fill them."""
    mirror = script.parent / MIRROR
    if mirror.exists():
        absolute = os.fsencode(f"{mirror.as_posix()}/")
        script.write_bytes(script.read_bytes().replace(f"{MIRROR}/".encode(), absolute))
    for place, file in supplied.items():
        (folder.parent / place).parent.mkdir(parents=True, exist_ok=True)
        if file:
            shutil.copyfile(folder / file, folder.parent / place)


def _says_more(own: Failure | None, other_is_accident: bool) -> bool:
    """Whether the script's own failure says more than one beside it."""
    if not own or own.type in ("SystemExit", "CalledProcessError"):
        return False
    return own.origin.in_stack or (other_is_accident and not own.origin.accident)


def _note(record: Observation, error: BaseException, folder: Path) -> None:
    note_failure(record, error, origin_of(error, folder), Stage.SCENARIO)
    # A pool of processes raises a worker's exception again, and keeps its traceback only as text.
    if record.failure and type(error.__cause__).__name__.endswith("RemoteTraceback"):
        remote, origin = str(error.__cause__), record.failure.origin
        if re.search(r"site-packages[/\\]onnx(runtime)?[/\\]", remote):
            origin = replace(origin, statement=None, accident=False, in_stack=True)
        record.failure = replace(
            record.failure, functions=tuple(_FRAME.findall(remote)), origin=origin
        )


def _run_as_main(path: Path, arguments: list[str], cells: bool) -> None:
    main = ModuleType("__main__")
    main.__file__ = str(path)
    sys.modules["__boot__"], sys.modules["__main__"] = sys.modules["__main__"], main
    sys.argv[:] = [path.name, *arguments]
    if cells:
        from quantrepro.guest.notebook_shell import act_as_notebook

        act_as_notebook(vars(main))
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if cells else 0
    if awaited := eval(compile(path.read_bytes(), path, "exec", flags, True), vars(main)):
        importlib.import_module("asyncio").run(awaited)
    threading._shutdown()  # type: ignore[attr-defined]
    for child in sys.modules["multiprocessing"].active_children():
        if not child.daemon:
            child.join(timeout=10)  # an idle pool's workers would never end
    atexit._run_exitfuncs()


def _run_tests(path: Path, arguments: list[str]) -> None:
    options = ["-qq", "--capture=no", "--tb=no", "--disable-warnings", "-p", "no:cacheprovider"]
    sys.exit(int(importlib.import_module("pytest").main([path.name, *options, *arguments])))
