"""Keeping the declared releases and the committed locks up to date."""

from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from quantrepro.core.authorship import generated, kept_in_full
from quantrepro.core.writer import Writer
from quantrepro.stacks.declared import read_stacks
from quantrepro.stacks.index import upload_days
from quantrepro.stacks.locking import header
from quantrepro.stacks.making import Stacks
from quantrepro.stacks.stack import Stack


def discover(declarations: Path) -> list[str]:
    """Declare the releases that the package index has gained, and return them."""
    known = [Version(s.release) for s in read_stacks(declarations).values() if s.release]
    new = {
        str(version): day
        for version, day in sorted(upload_days("onnxruntime").items())
        if version > known[0] and version not in known and not version.is_prerelease
    }
    if new:
        added = "".join(f'"{release}" = {day}\n' for release, day in new.items()).encode()
        Writer().write({declarations: declarations.read_bytes() + added}, kept_in_full)
    return list(new)


def is_stale(stack: Stack) -> bool:
    """Whether a declared stack's lock is missing, or was made from another declaration."""
    assert stack.lock
    return not (stack.lock.exists() and stack.lock.read_text().startswith(header(stack)))


def relock(declarations: Path, stacks: Stacks) -> Iterator[Stack]:
    """Write each stale lock, and yield its stack."""
    for stack in filter(is_stale, read_stacks(declarations).values()):
        assert stack.lock
        Writer().write({stack.lock: stacks.resolve(stack).encode()}, generated)
        yield stack
