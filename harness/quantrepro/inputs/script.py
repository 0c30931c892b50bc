"""A user's script, what it declares that it needs, and the files beside it."""

import os
import re
import tomllib
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import decode_source
from itertools import islice
from pathlib import Path

from quantrepro.core.errors import BadInput
from quantrepro.inputs.files import MIB, read_bytes

MOST_SCRIPT = 16 * MIB
MOST_UNNAMED = 64 * MIB
"""Of the files beside a script that it does not name. Every trial gets a copy of them all."""
MOST_FILES = 2000
_METADATA = re.compile(r"(?m)^# /// script *\n((?:#(?: .*)?\n)+?)# /// *$")


@dataclass(frozen=True)
class Script:
    path: Path
    source: str
    requires: tuple[str, ...]
    """From its PEP 723 metadata."""


def read_script(path: Path) -> Script:
    content = read_bytes(path, "script", MOST_SCRIPT)
    try:
        source = decode_source(content)
        with warnings.catch_warnings(action="ignore"):
            compile(content, path.name, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        text = f": {error.text.strip()[:200]}" if error.text else ""
        raise BadInput(f"{path}{line}, is not Python in UTF-8 ({error.msg}){text}") from error
    except ValueError as error:
        raise BadInput(f"{path} is not Python in UTF-8: {error}.") from error
    return Script(path, source, _declared(path, source))


def link_neighbours(script: Script, target: Path, *, follow_links: bool) -> tuple[int, list[str]]:
    """Link the script's folder into `target`: what the script names, then the smallest first.

    Return the size of what was linked, and the names of the entries left out.
    """
    folder = script.path.parent
    entries = {
        entry.name: list(islice(_files(entry, folder.resolve(), follow_links), MOST_FILES + 1))
        for entry in sorted(folder.iterdir())
        if not _is_clutter(entry)
    }
    entries[script.path.name] = [script.path]
    taken = dict(_within_limits(entries, _named(script, list(entries))))
    for name in taken:
        if (folder / name).is_dir():
            (target / name).mkdir()  # an empty one may be where the script writes
        for file in entries[name]:
            link = target / file.relative_to(folder)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file.resolve())
    return sum(taken.values()), [name for name in entries if name not in taken]


def _within_limits(entries: dict[str, list[Path]], named: set[str]) -> Iterator[tuple[str, int]]:
    """Yield the entries to take, each with its size."""
    sizes = {name: sum(file.stat().st_size for file in files) for name, files in entries.items()}
    room, places = MOST_UNNAMED, MOST_FILES
    for name in sorted(entries, key=lambda name: (not name.endswith(".py"), sizes[name])):
        size, count = sizes[name], len(entries[name])
        if name in named and count <= MOST_FILES:
            yield name, size
        elif size <= room and count <= places:
            room, places = room - size, places - count
            yield name, size


def _declared(path: Path, source: str) -> tuple[str, ...]:
    found = _METADATA.search(source)
    try:
        table = tomllib.loads(re.sub(r"(?m)^# ?", "", found[1]) if found else "")
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: its `# /// script` block is not TOML: {error}") from error
    requires = table.get("dependencies", [])
    if not (isinstance(requires, list) and all(isinstance(line, str) for line in requires)):
        raise BadInput(f"{path}: `dependencies` must be a list of strings.")
    return tuple(requires)


def _is_clutter(path: Path) -> bool:
    hidden = path.name.startswith(".") or path.name == "__pycache__"
    return hidden or os.path.exists(path / "pyvenv.cfg")


def _files(path: Path, root: Path, follow_links: bool, depth: int = 0) -> Iterator[Path]:
    with suppress(OSError, RuntimeError):  # unreadable, or a loop of links
        if path.is_symlink():
            if not (follow_links or path.resolve().is_relative_to(root)):
                return
            if path.parent.resolve().is_relative_to(path.resolve()):
                return
        if path.is_file() and os.access(path, os.R_OK):
            yield path
        elif path.is_dir() and depth < 16:
            for child in sorted(path.iterdir()):
                if not _is_clutter(child):
                    yield from _files(child, root, follow_links, depth + 1)


def _named(script: Script, names: list[str]) -> set[str]:
    """Return the entries that the script spells out in a string, and the data of the models among
    them.
    """
    named = {script.path.name}
    named |= {n for n in names if re.search(rf"""['"/\\]{re.escape(n)}['"/\\]""", script.source)}
    for name in [name for name in named if name.endswith(".onnx")]:
        from quantrepro.inputs.model import read_model  # slow to import

        with suppress(BadInput):  # the script may be about just that
            named |= {Path(f).parts[0] for f in read_model(script.path.parent / name).external}
    return named
