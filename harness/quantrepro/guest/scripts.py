"""The job that runs a user's script as `python SCRIPT` would, and says whose failure it was."""

from __future__ import annotations

import ast
import atexit
import dis
import os
import re
import sys
import threading
import traceback
from pathlib import Path
from types import FrameType, ModuleType

from quantrepro.guest.import_log import watch_children
from quantrepro.guest.observing import SEEN, note_failure, stage
from quantrepro.judge.observation import Origin, Stage

SKIPPED = 77
"""The exit status by which a script says that a release lacks something, as in automake."""
_STACK = ("onnxruntime", "onnx")
_ABSENT = re.compile(
    r"module '(onnxruntime|onnx|numpy)\b|'(onnxruntime|onnx)\.[\w.]+' object"
    r"|type object '(\w*Proto|InferenceSession|SessionOptions|GraphOptimizationLevel)'"
    r"|'(InferenceSession|SessionOptions)' object"
)
_OTHER_ARGUMENTS = re.compile(r"unexpected keyword argument|takes .* positional arguments? but")
_NEWER_TYPING = re.compile(r"'(type|ABCMeta)' object is not subscriptable|for \|: '(type|_Gen)")


def run_script(script: str, downloads: str | None) -> None:
    """Model hubs keep their caches in `downloads`."""
    path = Path(script).resolve()
    watch_children(str(Path.cwd().parent))
    if downloads:
        os.environ["XDG_CACHE_HOME"] = downloads
    try:
        with stage(Stage.SCENARIO):
            _run_as_main(path)
    except SystemExit as stop:
        if stop.code == SKIPPED:
            SEEN.unsupported = f"the script exited with status {SKIPPED}"
        elif stop.code not in (None, 0):
            # A script that catches an exception and exits has failed of that exception.
            cause = stop.__context__ or stop
            note_failure(cause, _origin(cause, path), Stage.SCENARIO)
    except BaseException as error:
        note_failure(error, _origin(error, path), Stage.SCENARIO)


def _run_as_main(path: Path) -> None:
    main = ModuleType("__main__")
    main.__file__ = str(path)
    sys.modules["__boot__"], sys.modules["__main__"] = sys.modules["__main__"], main
    sys.argv[:] = [path.name]
    sys.path.insert(0, str(path.parent))
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(main))
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()


def _origin(error: BaseException, script: Path) -> Origin:
    """Return whether it came from the release, a check of the script's, or an accident."""
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [(f, line) for f, line in frames if script.parent in Path(f.f_code.co_filename).parents]
    called = [_package(frame) for frame, _ in frames[frames.index(own[-1]) + 1 :]] if own else []
    direct = set(called) <= {"enum", "importlib"}
    in_stack = bool(set(called) & set(_STACK)) or type(error).__module__.startswith(_STACK)
    deliberate = isinstance(error, (AssertionError, SystemExit)) or _raises(error, direct)
    lacks = _lacks(error, called) if direct and not deliberate else None
    return Origin(
        statement=_statement(*own[-1]) if own and not in_stack else None,
        accident=not (in_stack or deliberate),
        lacks=str(error) if type(error).__name__ == "Unsupported" else lacks,  # from `reduce`'s
        needs=_needs(error, script, direct),
    )


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _raises(error: BaseException, direct: bool) -> bool:
    """Whether the script's own `raise` made it."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not (last and direct) or _package(last.tb_frame) in ("enum", "importlib"):
        return False
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def _lacks(error: BaseException, called: list[str]) -> str | None:
    """Return what the script asked for that this stack does not have."""
    message = re.sub(r" \(/.*\)$", "", str(error))
    if isinstance(error, SyntaxError) or _NEWER_TYPING.search(message):
        python = f"{sys.version_info[0]}.{sys.version_info[1]}"
        return f"this release runs on Python {python}, which says: {message}"
    absent = (
        (isinstance(error, ImportError) and (error.name or "").partition(".")[0] in _STACK)
        or (isinstance(error, AttributeError) and ("enum" in called or _ABSENT.match(message)))
        or (isinstance(error, TypeError) and _OTHER_ARGUMENTS.search(message))
    )
    if absent and "enum" in called:
        return f"this release has no {message}"
    return f"this release says: {message}" if absent else None


def _needs(error: BaseException, script: Path, direct: bool) -> str | None:
    """Return the package or file that the script needs and was not given, in a sentence."""
    if isinstance(error, ModuleNotFoundError) and direct:
        package = (error.name or "").partition(".")[0]
        advice = "which is not installed. Add its package with --with"
        return None if package in _STACK else f"the script imports {package}, {advice}"
    name = error.filename if isinstance(error, FileNotFoundError) else None
    if found := re.search(r"NO_SUCHFILE : Load model from (.*?) failed", str(error)):
        name = found[1]
    # A file that the script does not name is one that the quantizer lost, which is a bug.
    base = re.split(r"[/\\]", str(name))[-1]
    named = re.search(rf"""['"/\\]{re.escape(base)}['"]""", script.read_text(errors="replace"))
    return f"the script needs {name}, which is not beside it" if name and named else None


def _statement(frame: FrameType, line: int) -> str:
    """Return where the statement starts: Pythons differ in which of its lines they report."""
    path = Path(frame.f_code.co_filename)
    nodes = ast.walk(ast.parse(path.read_bytes() if path.is_file() else ""))
    around = [
        n for n in nodes if isinstance(n, ast.stmt) and n.lineno <= line <= (n.end_lineno or 0)
    ]
    return f"{path.name}, line {max((node.lineno for node in around), default=line)}"
