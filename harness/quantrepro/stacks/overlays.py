"""Laying other Python source over a release's binaries."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from quantrepro.core.errors import BadInput
from quantrepro.core.syntax import parse
from quantrepro.stacks.stack import Overlay, Stack, StackKind

Source = Mapping[str, bytes]
"""Python files, by their path within the `onnxruntime` package."""

QUANTIZER = "quantization"
_PATTERNS = (f"{QUANTIZER}/**/*.py", "tools/*.py", "transformers/*.py")
"""The quantizer, and the packages that hold its shape inference and the float16 converter."""
SESSIONS = "capi/onnxruntime_inference_collection.py"
"""The Python side of `InferenceSession`, which seldom fits another release's native code."""

_WAYS_DOWN = ("onnxruntime/python/tools", "python/tools", "tools", "onnxruntime", ".", "..")
"""From a folder that a user may name, to the one that holds `quantization`."""


def read_source(folder: Path) -> Source:
    """Return the source of the quantizer in a checkout or in a package. Raises `BadInput`."""
    parents = ((folder / way).resolve() for way in _WAYS_DOWN)
    parent = next((p for p in parents if _is_quantizer(p / QUANTIZER)), None)
    if parent is None or (parent == folder.resolve().parent and folder.resolve().name != QUANTIZER):
        raise BadInput(
            f"{folder} is no ORT. A checkout has onnxruntime/python/tools/quantization, a package "
            "has quantization, and a virtual environment has bin/python."
        )
    files = _files_in(parent, _PATTERNS)
    # In a checkout, this one lies beside the quantizer.
    files |= {f"tools/{file.name}": file for file in parent.glob("symbolic_shape_infer.py")}
    return {name: file.read_bytes() for name, file in files.items()}


def _is_quantizer(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("quantize.py", "quant_utils.py"))


def source_in(package: Path) -> Source:
    """Return the same files of an installed `onnxruntime`, and `SESSIONS`."""
    files = _files_in(package, [*_PATTERNS, SESSIONS])
    return {name: file.read_bytes() for name, file in files.items()}


def _files_in(parent: Path, patterns: Iterable[str]) -> dict[str, Path]:
    files = (file for pattern in patterns for file in sorted(parent.glob(pattern)))
    # An editor's lock file, such as `.#pad.py`, is no module.
    return {f.relative_to(parent).as_posix(): f for f in files if f.stem.isidentifier()}


def laid_over(release: Stack, source: Source, origin: Path | None = None) -> Stack:
    """Return a release's stack with this source in place of its own."""
    found = hashlib.sha256()
    for name, content in sorted(source.items()):
        found.update(f"{name}\0{len(content)}\0".encode() + content)
    overlay = Overlay(f"source-{release.ort}-{found.hexdigest()[:8]}", source)
    return replace(
        release,
        name=release.name.replace(f"ort-{release.ort}", overlay.name),
        like=release.like or release,
        origin=origin,
        kind=StackKind.SOURCE,
        overlay=overlay,
    )


def as_given(stack: Stack) -> Stack:
    """Return a candidate without any change that a scenario or an option made to its packages."""
    if not (stack.overlay and stack.like) or stack.lock:
        return stack
    return laid_over(stack.like, stack.overlay.files, stack.origin)


def lay_over(installed: Path, source: Source, site: Path) -> None:
    """Copy ORT from one `site-packages` into another, but with `source`.

    What is unchanged is linked, with its bytecode. Raises `BadInput` for a syntax error.
    """
    # The native code of some releases loads libraries from a folder beside the package.
    for top in [installed / "onnxruntime", *installed.glob("onnxruntime*.libs")]:
        for parent, _, names in os.walk(top):
            (copy := site / Path(parent).relative_to(installed)).mkdir(parents=True)
            for name in names:
                _link(f"{parent}/{name}", f"{copy}/{name}")
    target = site / "onnxruntime"
    for file in list(target.glob(f"{QUANTIZER}/**/*.py")):
        if file.relative_to(target).as_posix() not in source:
            file.unlink()
    for name, content in source.items():
        file = target / name
        if not (file.exists() and file.read_bytes() == content):
            _check_syntax(name, content)
            file.parent.mkdir(parents=True, exist_ok=True)
            # Writing through a link would change the release itself.
            for stale in [file, *file.parent.glob(f"__pycache__/{file.stem}.*")]:
                stale.unlink(missing_ok=True)
            file.write_bytes(content)


def _link(file: str, link: str) -> None:
    try:
        os.link(file, link)
    except FileNotFoundError:  # bytecode that another run was just writing
        return
    except OSError:  # this file system has no links, or the file lies on another
        shutil.copy2(file, link)


def _check_syntax(name: str, content: bytes) -> None:
    try:
        parse(content)
    except (SyntaxError, ValueError) as error:
        line = f", line {error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
        problem = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
        raise BadInput(
            f"The quantizer does not import, so nothing was run.\n{name}{line}: {problem}"
        ) from error
