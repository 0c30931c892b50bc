"""Reading a user's file, with a sentence for each way in which that fails, and linking to it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from quantrepro.core.errors import BadInput

MIB = 2**20
MOST_FILES = 2000
"""In one folder that a script gets. Every trial has a copy of them all."""
STANDARD_INPUT = Path("<stdin>")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def read_bytes(path: Path, kind: str, limit: int) -> bytes:
    try:
        with open(
            0 if path is STANDARD_INPUT else path, "rb", closefd=path is not STANDARD_INPUT
        ) as file:
            size = 0 if path is STANDARD_INPUT else path.stat().st_size
            # A pipe has no size, and is read up to the limit instead.
            content = b"" if size > limit else file.read(size or limit + 1)
    except OSError as error:
        raise BadInput(f"The {kind} {path} cannot be read: {error.strerror}.") from error
    if max(size, len(content)) > limit:
        raise BadInput(f"The {kind} {path} is over the limit of {limit // MIB:,} MiB.")
    if not content:
        raise BadInput(f"The {kind} {path} is empty.")
    if content.startswith(_LFS_POINTER):
        raise BadInput(f"{path} is a Git LFS pointer, not the {kind}. Run `git lfs pull`.")
    return content


def link_or_copy(file: Path, place: Path) -> None:
    """Make a user's file appear at `place`. Most accounts on Windows may not make symbolic links.

    A hard link would not do: onnx refuses external data that has one, and so the user's own too.
    """
    place.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        place.symlink_to(file.resolve())
    if not place.exists():
        shutil.copyfile(file, place)


def link_folder(folder: Path, place: Path) -> None:
    for file in (file for file in folder.rglob("*") if file.is_file()):
        link_or_copy(file, place / file.relative_to(folder))


def is_shown(path: Path, root: Path) -> bool:
    """Whether a stranger's script may see it: even through links, in `root` and not hidden."""
    real, real_root = Path(os.path.realpath(path)), Path(os.path.realpath(root))
    return all(
        place.is_relative_to(start) and not any(map(_is_hidden, place.relative_to(start).parts))
        for place, start in [(path, root), (real, real_root)]
    )


def shown_files(path: Path, root: Path | None) -> list[Path]:
    """Return a file, or a folder's files, or none if there are over `MOST_FILES` of them.

    Links must stay within `root`, if there is one.
    """
    files = list(islice(_walk(path, root, 0), MOST_FILES + 1))
    return [] if files[MOST_FILES:] else files


def _walk(path: Path, root: Path | None, depth: int) -> Iterator[Path]:
    with suppress(OSError, RuntimeError):  # unreadable, or a loop of links
        if path.is_file() and os.access(path, os.R_OK):
            yield path
        elif path.is_dir() and depth < 16 and not (path / "pyvenv.cfg").exists():
            for child in sorted(path.iterdir()):
                loops = child.is_symlink() and path.resolve().is_relative_to(child.resolve())
                if not (loops or _is_hidden(child.name)) and (not root or is_shown(child, root)):
                    yield from _walk(child, root, depth + 1)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__pycache__"
