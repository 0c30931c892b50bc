"""Reading a user's file, with a sentence for each way in which that fails."""

from pathlib import Path

from quantrepro.core.errors import BadInput

MIB = 2**20
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def read_bytes(path: Path, kind: str, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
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
