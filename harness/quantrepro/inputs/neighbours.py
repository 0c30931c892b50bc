"""The folder that a script's trials start from: the script, and the files that came with it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from quantrepro.core.errors import BadInput
from quantrepro.guest.scripts import MIRROR
from quantrepro.inputs.files import MIB, link_or_copy
from quantrepro.inputs.foreign_paths import move_paths
from quantrepro.inputs.script import Script

MOST_UNNAMED = 64 * MIB
"""Of the files beside a script that it does not name. Every trial gets a copy of them all."""
MOST_FILES = 2000
_GIVEN = "arguments"


@dataclass(frozen=True)
class Staged:
    script: str
    """Its path within the folder."""
    arguments: list[str]
    size: int
    left_out: list[str]
    """The entries beside the script that trials go without."""
    replaced: dict[str, str]
    """The reporter's paths that now lead to files that came with the script, and to which."""
    files: Mapping[str, str]
    """The paths within the folder of the files that came with the script, by name."""
    supplied: dict[str, str | None] = field(default_factory=dict)
    """Places in a job's folder where a trial looked in vain, each with the file to copy there.

    For one without a file only its folder is made, since the script may write there.
    """

    def supply(self, place: str) -> bool:
        """Provide for a path that the script makes as it runs. Return whether that is news."""
        if place in self.supplied:
            return False
        self.supplied[place] = file = self.files.get(name := Path(place).name)
        if file:
            self.replaced[place.removeprefix("work/").removeprefix(f"{MIRROR}/")] = name
        return bool(file) or Path(place).parent != Path("work", self.script).parent


def stage_script(script: Script, target: Path, *, follow_links: bool) -> Staged:
    """Link the script's folder into `target`: what the script names, then the smallest first."""
    root = script.archive or script.path.parent
    entries = {
        entry.name: list(islice(_files(entry, root.resolve(), follow_links), MOST_FILES + 1))
        for entry in sorted(root.iterdir())
        if not _is_clutter(entry)
    }
    named = set(entries) if script.archive else _named(script, list(entries))
    taken = dict(_within_limits(entries, named))
    for name in (name for name in taken if (root / name).is_dir()):
        (target / name).mkdir()  # an empty one may be where the script writes
    links = {target / file.relative_to(root): file for name in taken for file in entries[name]}
    main = target / script.path.relative_to(root).with_name(script.file_name)
    offered = (f for f in links.values() if script.archive or f.parent == root)
    files = {file.name: file for file in offered if file.suffix not in (".py", ".ipynb")}
    moved = move_paths(script.source, script.path.parent, files)
    for folder in moved.folders:
        with suppress(OSError):  # on Windows, for a pattern such as /data/*
            (main.parent / folder).mkdir(parents=True, exist_ok=True)
    others = {main.parent / place: file for place, file in moved.links.items()}
    arguments = [_reachable(word, script, main.parent, others) for word in script.arguments]
    for place, file in others.items():
        links |= {place.parent / name: file.parent / name for name in _external_data(file)}
    links |= others
    links.pop(main, None)
    for place, file in links.items():
        link_or_copy(file, place)
    main.parent.mkdir(parents=True, exist_ok=True)
    main.write_bytes(script.encoded(moved.source))
    size = sum(file.stat().st_size for file in links.values())
    left_out = [name for name in entries if name not in taken]
    within = {name: file.relative_to(root).as_posix() for name, file in files.items()}
    name = main.relative_to(target).as_posix()
    return Staged(name, arguments, size, left_out, moved.replaced, within)


def _reachable(argument: str, script: Script, folder: Path, links: dict[Path, Path]) -> str:
    """Return the argument, changed to name a copy if it names something of the user's elsewhere."""
    flag, equals, typed = argument.rpartition("=") if argument[:2] == "--" else ("", "", argument)
    path = Path(typed)
    beside = not path.is_absolute() and ".." not in path.parts and script.path.parent / path
    if not (path.name and os.path.exists(path)) or (beside and beside.resolve() == path.resolve()):
        return argument
    place = Path(_GIVEN, str(script.arguments.index(argument)), path.resolve().name)
    files = list(islice(_files(path, path.resolve(), follow_links=True), MOST_FILES + 1))
    if not files or files[MOST_FILES:]:
        return argument
    links |= {folder / place / file.relative_to(path): file for file in files}
    return f"{flag}{equals}{place}"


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
    """Return the entries that the script or its arguments spell out, and their models' data."""
    text = "".join([script.source, *(f" {argument} " for argument in script.arguments)])
    named = {n for n in names if re.search(rf"""['"/\\ =]{re.escape(n)}['"/\\ ]""", text)}
    data = (file for name in named for file in _external_data(script.path.parent / name))
    return named | {Path(file).parts[0] for file in data}


def _external_data(file: Path) -> list[str]:
    if file.suffix == ".onnx":
        from quantrepro.inputs.model import read_model  # slow to import

        with suppress(BadInput):  # the script may be about just that
            return list(read_model(file).external)
    return []
