"""Which files in its own folder a script names or imports. A confined script gets no others."""

import ast
import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from quantrepro.core.errors import BadInput
from quantrepro.core.syntax import parse
from quantrepro.inputs.files import is_shown, shown_files
from quantrepro.inputs.script import Script

_LONGEST_PATH = 1000
_FILLED_IN = re.compile(r"\{[^{}]*\}|%[\d.]*[sd]")
_BY_SUFFIX = re.compile(r"(?:\./)?([\w-]{,99}\*[\w-]{,99}\.\w{1,9})")  # *.npy, ./calib_*.jpg
_IMPLIED = (".py", ".onnx")
"""Suffixes that a script may leave out, as in `python -m convert` or f"{name}.onnx"."""


@dataclass
class Named:
    files: dict[Path, None] = field(default_factory=dict)
    folders: set[Path] = field(default_factory=set)
    """Those that a path leads through. One may be empty, and be where the script writes."""
    modules: list[ast.Module] = field(default_factory=list)
    """The script, and the Python files among those."""
    unmet: list[str] = field(default_factory=list)
    """Patterns such as `*.npy` that match only files which the script does not name."""


def named_by(script: Script) -> Named:
    """Follow the script's strings and imports, and those of each module that they lead to."""
    root, named = script.folder, Named()
    patterns: set[str] = set()
    tried: set[str] = set()  # or each module of a package would list that package again
    # Importing ORT imports onnx, which a file of that name would hide.
    implied = ["onnx.py", *["conftest.py"] * script.is_tests]
    if "files.upload" in script.source:  # Colab's, which gives the models beside the notebook
        implied += [model.name for model in root.glob("*.onnx")]
    pending = [(parse(script.source), root, [*implied, *script.arguments])]
    while pending:
        tree, folder, more = pending.pop()
        named.modules.append(tree)
        paths = {*_paths_in(_strings(tree)), *_paths_in(more), *_imports(tree)}
        constants = (str(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant))
        patterns |= {found[1] for found in map(_BY_SUFFIX.fullmatch, constants) if found}
        typed = (os.path.join(s, os.path.expanduser(p)) for s in {root, folder} for p in paths)
        places = set(map(os.path.normpath, typed)) - tried
        tried |= places
        for file in (file for place in places for file in _files_at(Path(place), root, named)):
            if file not in named.files:
                named.files |= dict.fromkeys([file, *external_data(file, root)])
                pending += [(module, file.parent, []) for module in _parsed(file)]
    for pattern in sorted(patterns):
        beside = (file for file in root.glob(pattern) if is_shown(file, root))
        if any(beside) and not any(file.match(pattern) for file in named.files):
            named.unmet.append(pattern)
    return named


def external_data(file: Path, root: Path) -> list[Path]:
    if file.suffix == ".onnx":
        from quantrepro.inputs.model import read_model  # slow to import

        with suppress(BadInput):  # the script may be about just that
            return [data for data in read_model(file).files[1:] if is_shown(data, root)]
    return []


def _strings(tree: ast.AST) -> Iterator[str]:
    """Yield each string, with `*` for what is filled in as it runs."""
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            yield "".join(str(p.value) if isinstance(p, ast.Constant) else "*" for p in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield _FILLED_IN.sub("*", node.value)


def _paths_in(texts: Iterable[str]) -> Iterator[str]:
    """Yield each text, and those of its words that may be paths, as in a shell's command."""
    for text in texts:
        text, is_command = re.sub(r"\\+", "/", text), "-" in [word[0] for word in text.split()]
        words = (w for w in re.split(r"""[\s='",;<>|()]+""", text) if is_command or {*w} & {*"./"})
        for path in (p for p in [text, *words] if 0 < len(p) < _LONGEST_PATH and p.isprintable()):
            yield from (path, *(path + suffix for suffix in _IMPLIED))
            if "." in (name := path.rpartition("/")[2]):
                yield name  # of a path on the reporter's machine


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = getattr(node, "module", None)
            for name in [package] if package else [alias.name for alias in node.names]:
                top = name.partition(".")[0]
                yield from (f"{top}.py", f"{top}/**/*.py")


def _files_at(path: Path, root: Path, named: Named) -> Iterator[Path]:
    """A pattern counts only within a folder that is named, and never for the script's own."""
    if path == root or not path.is_relative_to(root):
        return
    pattern = path.relative_to(root)
    if not os.path.lexists(path) and glob.has_magic(pattern.parts[0]):
        return
    unknown = (root / part for part in pattern.parents if root / part not in named.folders)
    named.folders.update(f for f in unknown if os.path.isdir(f) and is_shown(f, root))
    matches = (root / found for found in glob.iglob(str(pattern), root_dir=root, recursive=True))
    for match in [path] if os.path.lexists(path) else matches:
        if is_shown(match, root):
            named.folders.update([match] if match.is_dir() else [])
            yield from shown_files(match, root)


def _parsed(file: Path) -> Iterator[ast.Module]:
    if file.suffix == ".py":
        with suppress(SyntaxError, ValueError, RecursionError):  # the trial will say so
            yield parse(file.read_text("utf-8-sig", errors="replace"))
