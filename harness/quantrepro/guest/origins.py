"""Whose failure an exception in a user's script is: the release's, a check's, or an accident."""

from __future__ import annotations

import ast
import dis
import errno
import inspect
import os
import re
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any, Iterator

from quantrepro.judge.observation import Missing, Origin

_ORT = "onnxruntime"
_STACK = (_ORT, "onnx")
_MACHINERY = ("enum", "importlib")
IN_SANDBOX = "QUANTREPRO_SANDBOX"
"""An environment variable that is set for a confined script."""
_OFFLINE = ("gaierror", "OfflineModeIsEnabled", "LocalEntryNotFoundError", "ProxyError")
_IF_TRUSTED = "If you trust the script, add --no-sandbox"
_ABSENT = re.compile(
    r"module '(onnxruntime|onnx|numpy)\b|'(onnxruntime|onnx)\.[\w.]+' object"
    r"|type object '(\w*Proto|InferenceSession|SessionOptions|GraphOptimizationLevel)'"
    r"|'(InferenceSession|SessionOptions)' object"
)
# QDQQuantizer.__init__() got an unexpected keyword argument 'static'
_OTHER_ARGUMENTS = re.compile(
    r"(\w+)\(\) (?:got an unexpected keyword argument '(\w+)'|takes .* positional arguments? but)"
)
_NEWER_TYPING = re.compile(r"'(type|ABCMeta)' object is not subscriptable|for \|: '(type|_Gen)")
# What `InferenceSession.run` says of the script's own inputs
_WRONG_FEED = re.compile(
    r"Invalid (Feed Input Name|input name|rank for input)|Required inputs|Model requires \d+ inputs"
    r"|Unexpected input data type|Got invalid dimensions for input"
)
_LFS_POINTER = b"version https://git-lfs"
_NO_FILE = re.compile(
    r"NO_SUCHFILE : Load model from (.*?) failed|Unable to open proto file: (.*?)\. Please"
)


def origin_of(error: BaseException, folder: Path) -> Origin:
    """The script's own files are those under `folder`."""
    walked = traceback.walk_tb(error.__traceback__)
    frames = [pair for pair in walked if _package(pair[0]) != "quantrepro"]
    own = [pair for pair in frames if _is_own(pair[0], folder)]
    inner = frames[frames.index(own[-1]) + 1 :] if own else frames
    called = [_package(frame) for frame, _ in inner]
    direct = set(called) <= {*_MACHINERY}
    in_stack = bool(set(called) & set(_STACK)) or type(error).__module__.startswith(_STACK)
    checks = isinstance(error, (AssertionError, SystemExit)) or type(error).__name__ == "Failed"
    deliberate = checks or _raises(error, direct)
    missing = None if deliberate else _missing(error, frames, folder)
    lacks = _lacks(error, frames, folder) if (direct or missing) and not deliberate else None
    needs, file = _needs(error, [frame for frame, _ in inner], direct)
    blocked = error.filename if isinstance(error, (IsADirectoryError, FileExistsError)) else None
    own_call = _package(inner[-1][0]) == _ORT and len(inner) <= 3 if inner else False
    return Origin(
        statement=_statement(*own[-1]) if own and not in_stack else None,
        accident=not (in_stack or deliberate) or bool(own_call and _WRONG_FEED.search(str(error))),
        lacks=str(error) if type(error).__name__ == "Unsupported" else lacks,  # from `reduce`'s
        needs=_barred(error) or needs,
        missing=missing,
        in_stack=in_stack,
        place=_within(file, folder.parent),
        in_the_way=_within(blocked, folder.parent),
    )


def _within(file: object, job: Path) -> str | None:
    place = Path(os.path.abspath(file)) if isinstance(file, (str, os.PathLike)) else None
    return place.relative_to(job).as_posix() if place and job in place.parents else None


def _barred(error: BaseException) -> str | None:
    """Return what the sandbox kept the script from doing, if that is why it failed."""
    chain: list[BaseException] = []
    while IN_SANDBOX in os.environ and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__ or error
    for cause in chain:
        number = getattr(cause, "errno", None)
        if type(cause).__name__ in _OFFLINE or number in (errno.ENETUNREACH, errno.ECONNREFUSED):
            return (
                "the script uses the network, and the sandbox has none. Download what it needs, "
                f"and give that with --file. {_IF_TRUSTED}"
            )
        if number == errno.EROFS and cause is chain[0]:
            file = getattr(cause, "filename", None) or "a file"
            return f"the script writes {file}, which the sandbox forbids. {_IF_TRUSTED}"
    return None


def _is_own(frame: FrameType, folder: Path) -> bool:
    file = frame.f_code.co_filename
    return not file.startswith("<") and folder in Path(os.path.abspath(file)).parents


def _package(frame: FrameType) -> str:
    spec = frame.f_globals.get("__spec__")  # which has the true name under `python -m`
    return str(getattr(spec, "name", None) or frame.f_globals.get("__name__")).partition(".")[0]


def _raises(error: BaseException, direct: bool) -> bool:
    """Whether the script's own `raise` made it."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not (last and direct) or _package(last.tb_frame) in _MACHINERY:
        return False
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def _lacks(error: BaseException, frames: list[tuple[FrameType, int]], folder: Path) -> str | None:
    """Return what the script asked for that this stack does not have."""
    message = re.sub(r" \((?:/|\w:\\).*\)$", "", str(error))  # the (C:\a.py) of an ImportError
    if isinstance(error, SyntaxError) or _NEWER_TYPING.search(message):
        python = f"{sys.version_info[0]}.{sys.version_info[1]}"
        return f"this release runs on Python {python}, which says: {message}"
    if isinstance(error, AttributeError) and frames and _package(frames[-1][0]) == "enum":
        return f"this release has no {message}"
    absent = (isinstance(error, ImportError) and (error.name or "").split(".")[0] in _STACK) or (
        isinstance(error, AttributeError) and _ABSENT.match(message)
    )
    if isinstance(error, TypeError) and frames and (call := _OTHER_ARGUMENTS.search(message)):
        callee = _callee(*frames[-1], call[1])
        module = sys.modules.get(getattr(callee, "__module__", None) or "")
        file = Path(getattr(module, "__file__", None) or "")
        absent = (
            bool({"site-packages", "dist-packages"} & {*file.parts}) and folder not in file.parents
        )
    return f"this release says: {message}" if absent else None


def _missing(
    error: BaseException, frames: list[tuple[FrameType, int]], folder: Path
) -> Missing | None:
    """Return the part of ORT that the script, or a package that it uses, asked for in vain."""
    asking = [pair for pair in frames if _package(pair[0]) not in _MACHINERY]
    if not asking or _package(asking[-1][0]) in _STACK:
        return None
    message, module, name, argument = str(error), "", "", ""
    if isinstance(error, ImportError):
        imported = re.match(r"cannot import name '(\w+)'", message)
        module, name = error.name or "", imported[1] if imported else ""
    elif isinstance(error, AttributeError):
        if found := re.match(r"module '([\w.]+)' has no attribute '(\w+)'", message):
            module, name = found.groups()
        elif owner := _owner(message, frames[-1][0]):
            attribute = re.findall(r"\w+", message)[-1]
            module, name = owner.__module__, f"{owner.__qualname__}.{attribute}"
    elif isinstance(error, TypeError) and (call := _OTHER_ARGUMENTS.search(message)):
        callee = _callee(*asking[-1], call[1]) if call[2] else None
        if callee:
            module, name, argument = callee.__module__ or "", callee.__qualname__, call[2]
    caller = "" if _is_own(asking[-1][0], folder) else _package(asking[-1][0])
    in_ort = module.partition(".")[0] == _ORT and (name or module != _ORT)
    return Missing(module, name, argument, caller) if in_ort else None


def _owner(message: str, innermost: FrameType) -> type | None:
    """Return the class that lacks an attribute, if it is an enum or one of ORT's."""
    if _package(innermost) == "enum":
        return innermost.f_locals.get("cls")
    found = re.match(r"(?:type object )?'([\w.]+)'(?: object)? has no attribute", message)
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(_ORT)]
    classes = (vars(module).get(found[1].split(".")[-1]) for module in modules) if found else ()
    return next(filter(inspect.isclass, classes), None)


def _callee(frame: FrameType, line: int, name: str) -> Any:
    """Return what this line calls whose function has that name, if plain names lead to it."""
    for node in _nodes_at(frame, line):
        if isinstance(node, ast.Call):
            with suppress(Exception):
                callee = _value(node.func, frame)
                if name == ("__init__" if inspect.isclass(callee) else callee.__name__):
                    return callee
    return None


def _value(node: ast.expr, frame: FrameType) -> Any:
    if isinstance(node, ast.Attribute):
        return getattr(_value(node.value, frame), node.attr)
    return {**frame.f_globals, **frame.f_locals}[getattr(node, "id", "")]


def _needs(
    error: BaseException, inner: list[FrameType], direct: bool
) -> tuple[str | None, str | None]:
    """Return what the script needs and was not given, in a sentence, and its path if it is a file.

    `inner` are the frames that the script's last line called.
    """
    if isinstance(error, ModuleNotFoundError) and direct:
        package = (error.name or "").partition(".")[0]
        advice = "which is not installed. Add its package with --with, or its file with --file"
        return None if package in _STACK else f"the script imports {package}, {advice}", None
    given = _paths_given(inner)
    for path in filter(_is_lfs_pointer, given or ()):
        return f"{os.path.basename(path)} is a Git LFS pointer. Run `git lfs pull`", None
    name = error.filename if isinstance(error, FileNotFoundError) else None
    if found := _NO_FILE.search(str(error)):
        name = found[1] or found[2]
    # A file that ORT was not given is one that the quantizer lost, which is a bug.
    if not name or os.path.exists(name) or not (given is None or os.path.abspath(name) in given):
        return None, None
    return not_given(f"the script needs {name}", IN_SANDBOX in os.environ), os.fsdecode(name)


def not_given(wish: str, confined: bool) -> str:
    """Return the sentence for a file that a script lacks."""
    if not confined:
        return f"{wish}, which is not beside it. Give it with --file"
    return (
        f"{wish}, which it was not given. The sandbox has no network, and only the files that the "
        "script names in its own folder. Give others with --file"
    )


def _paths_given(inner: list[FrameType]) -> list[str] | None:
    """Return what may be paths among the arguments that ORT was called with, if it was."""
    if not (entry := next((frame for frame in inner if _package(frame) == _ORT), None)):
        return None
    arguments = inspect.getargvalues(entry)
    values = [arguments.locals.get(name) for name in arguments.args] or [
        word.rpartition("=")[2]
        for word in sys.argv  # under `python -m`
    ]
    return [os.path.abspath(value) for value in values if isinstance(value, (str, os.PathLike))]


def _is_lfs_pointer(path: str) -> bool:
    with suppress(OSError, ValueError), open(path, "rb") as file:
        return file.read(len(_LFS_POINTER)) == _LFS_POINTER
    return False


def _statement(frame: FrameType, line: int) -> str:
    """Return where the statement starts: Pythons differ in which of its lines they report."""
    starts = (node.lineno for node in _nodes_at(frame, line) if isinstance(node, ast.stmt))
    return f"{Path(frame.f_code.co_filename).name}, line {max(starts, default=line)}"


def _nodes_at(frame: FrameType, line: int) -> Iterator[ast.stmt | ast.expr]:
    path = Path(frame.f_code.co_filename)
    for node in ast.walk(ast.parse(path.read_bytes() if path.is_file() else "")):
        if isinstance(node, (ast.stmt, ast.expr)) and node.lineno <= line <= (node.end_lineno or 0):
            yield node
