"""Noticing that a cached stack or interpreter has been damaged, before ORT is blamed for it."""

import base64
import csv
import json
import os
from contextlib import suppress
from pathlib import Path

from quantrepro.cache import digest

MANIFEST = "quantrepro-contents.json"
_NEVER_RUN = {"__pycache__", "test", "tests", "include", "share"}


def seal(folder: Path) -> None:
    """Note the size and the time of each file that a trial could use."""
    files = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NEVER_RUN]
        start = len(str(folder)) + 1
        for path in (os.path.join(parent, name) for name in names):
            with suppress(FileNotFoundError):  # a link to nowhere
                files[path[start:]] = _state(path)
    (folder / MANIFEST).write_text(json.dumps(files))


def is_intact(folder: Path) -> bool:
    """Whether every file is as it was when the folder was sealed."""
    try:
        files = json.loads((folder / MANIFEST).read_bytes())
        return all(_state(f"{folder}/{name}") == state for name, state in files.items())
    except (OSError, ValueError):
        return False


def recorded_files(site: Path) -> dict[str, list[list[str]]]:
    """Return the rows of each distribution's RECORD: a file's path, its hash and its size."""
    found = {}
    for record in site.glob("*.dist-info/RECORD"):
        with record.open(encoding="utf-8", newline="") as file:
            rows = [row for row in csv.reader(file) if len(row) == 3]
        found[record.parent.name.partition("-")[0]] = rows
    return found


def unlike_their_wheels(site: Path, *, by_hash: bool, unpacked_after: float) -> list[str]:
    """Return the distributions with a file that is not what any wheel here says of it.

    A stack's files are links into uv's downloads, so whatever overwrote one spoilt that too.
    Unless hashes are compared, a file that was unpacked after the given time is trusted: some
    wheels, such as torch 1.9.0's, are wrong about themselves.
    """

    def fits(path: str, hashed: str, size: str) -> bool:
        with suppress(OSError):
            found = os.stat(f"{site}/{path}")
            if found.st_size != int(size):
                return not by_hash and found.st_mtime > unpacked_after
            if not (by_hash and hashed.startswith("sha256=")):
                return True
            return base64.urlsafe_b64decode(f"{hashed[7:]}==").hex() == digest(site / path)
        return False

    owners, good = {}, set()
    for name, rows in recorded_files(site).items():
        for path, hashed, size in rows:
            if size.isdecimal() and _NEVER_RUN.isdisjoint(path.split("/")):
                owners[path] = name
                good.update([path] if fits(path, hashed, size) else [])
    return sorted({name for path, name in owners.items() if path not in good})


def _state(path: str) -> list[int]:
    found = os.stat(path)
    return [found.st_size, int(found.st_mtime)]  # an archive of the cache keeps whole seconds
