"""Reading a user's file, with a sentence for each way in which that fails, and linking to it."""

import shutil
from contextlib import suppress
from pathlib import Path

from quantrepro.core.errors import BadInput

MIB = 2**20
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
