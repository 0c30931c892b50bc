"""Paths from a reporter's machine, led to the files of the same names beside the script.

Each such path is moved under one folder of the trial, where it keeps its own folders. So an input
and an output that share a name stay two files. Only the script is rewritten, so a path that a
module beside it spells stays as it is.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from quantrepro.guest.scripts import MIRROR

_PATH = re.compile(
    # "C:\Users\me\my model.onnx" or f"/home/me/{name}.onnx", from the quote on
    r"""(?:(?<=['"])(?![^'"\n]* --?\w)(?P<quoted>(?:[A-Za-z]:|~|\.{1,2}|[\w-]*+)"""
    r"""[\\/][^'"\n{]*+)"""
    # --input /content/model.onnx, in a command
    r"""|(?<=[ =])(?P<word>/[\w.-]++(?:/[\w.-]++)++|/content\b))"""
)
# A node's name, such as /model.22/Concat, looks like a path too.
_ON_A_MACHINE = re.compile(
    r"[A-Za-z]:/|~/|\.\./|/(?:home|Users|content|kaggle|mnt|media|data\d*|workspace|root)(?:/|$)"
    r"|/.*\.(?:onnx|np[yz])$"
)
# The end of a path, as in folder + "/model.onnx"
_JOINED = re.compile(r"""\+=?\s*[rf]*['"]$""")


class Reach(NamedTuple):
    """All that a confined script can see of this machine."""

    root: Path
    """The folder of which it runs in a copy."""
    files: Sequence[Path]


@dataclass
class Moved:
    source: str
    """The script, with the paths changed. Every line keeps its number."""
    links: dict[PurePosixPath, Path] = field(default_factory=dict)
    """The files to put in the trial's folder, by where the script now looks for them."""
    folders: set[PurePosixPath] = field(default_factory=set)
    """The folders to make there."""
    replaced: dict[str, str] = field(default_factory=dict)
    """For each path that now leads to one of the files, that file's name."""
    guessed: dict[PurePosixPath, str] = field(default_factory=dict)
    """The folders that might as well be files, with the paths that they stand for."""
    local: set[PurePosixPath] = field(default_factory=set)
    """The places that stand for paths which are good on this machine, but not in the sandbox."""


def move_paths(
    source: str, folder: Path, files: Mapping[str, Path], reach: Reach | None = None
) -> Moved:
    """`files` are those that came with a script in `folder`, by name.

    Unless some path that the script could not follow leads to one of them, nothing is changed.
    """
    moved = Moved(source)
    named = {n: file for n, file in files.items() if re.search(rf"""['"/]{re.escape(n)}""", source)}

    def move(found: re.Match[str]) -> str:
        typed = re.sub(r"\\+", "/", found[0])
        path, rooted = PurePosixPath(typed), _ON_A_MACHINE.match(typed)
        if _JOINED.search(source, max(found.start() - 20, 0), found.start()):
            return found[0]
        if os.path.isfile(folder / typed) and typed != found[0]:  # but for its backslashes
            moved.replaced[found[0]] = path.name
            return typed
        if reach and (place := _confine(moved, typed, folder, reach)):
            return f"{place}{'/' * typed.endswith('/')}"
        if os.path.exists(folder / typed) or not (rooted or path.name in files):
            return found[0]
        if not rooted and re.search(rf"""['"]{re.escape(path.name)}['"]""", source):
            return found[0]  # it reads the file by its name, so this is where it writes
        if path.suffix and path.name not in files and os.path.isdir(folder / path.parent):
            return found[0]
        place = _mirrored(path) if rooted or path.is_absolute() or ".." in path.parts else path
        cut_short = source[found.end() : found.end() + 1] == "{"
        is_folder = typed.endswith("/") or not (path.suffix or cut_short or path.name in files)
        moved.folders.add(place if is_folder else place.parent)
        if is_folder and not typed.endswith("/"):
            moved.guessed[place] = found[0]
        if is_folder or cut_short:
            within = place if is_folder else place.parent
            # What follows in the script is unknown, so any file that it could mean goes there.
            models = {name: file for name, file in files.items() if name.endswith(".onnx")}
            moved.links |= {within / name: file for name, file in (named or models).items()}
            moved.replaced |= {found[0]: ", ".join(named or models)} if named or models else {}
        elif path.name in files:
            moved.links[place], moved.replaced[found[0]] = files[path.name], path.name
        return f"{place}{'/' * typed.endswith('/')}"

    moved.source = _PATH.sub(move, source)
    return moved if moved.replaced or moved.local else Moved(source)


def _confine(moved: Moved, typed: str, folder: Path, reach: Reach) -> PurePosixPath | None:
    """Move a path of this machine if the script was given what is there, or may write there."""
    here = Path(os.path.normpath(folder / os.path.expanduser(typed)))
    if here.is_relative_to(reach.root) and not (os.path.isabs(typed) or typed.startswith("~")):
        return None
    absolute = (Path(os.path.abspath(file)) for file in reach.files)
    given = [file for file in absolute if file.is_relative_to(here)]
    is_ours = _ON_A_MACHINE.match(typed) or here.is_relative_to(reach.root)
    if not (is_ours or (given and here.parent.name)):  # and not "/" or "/tmp"
        return None
    if not (os.path.exists(here) or (here.parent.name and os.path.isdir(here.parent))):
        return None
    moved.local.add(place := _mirrored(PurePosixPath(here)))
    moved.folders.add(place if os.path.isdir(here) else place.parent)
    moved.links |= {place / file.relative_to(here): file for file in given}
    return place


def _mirrored(path: PurePosixPath) -> PurePosixPath:
    parts = (part.strip(":/").replace(":", "_") for part in path.parts)  # Windows allows none
    return PurePosixPath(MIRROR, *(part for part in parts if part not in ("", "..", "~")))
