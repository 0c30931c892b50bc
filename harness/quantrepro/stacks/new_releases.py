"""Keeping the declared releases and the committed locks up to date."""

from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from quantrepro.core.authorship import generated, kept_in_full
from quantrepro.core.writer import Writer
from quantrepro.stacks.declared import GRACE, read_stacks
from quantrepro.stacks.index import upload_days
from quantrepro.stacks.locking import header
from quantrepro.stacks.making import Stacks
from quantrepro.stacks.npm import Npm
from quantrepro.stacks.runtime_kinds import node_stack, npm_lock
from quantrepro.stacks.runtimes import locked_stacks, read_runtimes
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


def discover_runtimes(declarations: Path, stacks: Stacks) -> list[str]:
    """Declare the releases that the runtimes' own packages have gained, and return their names."""
    table, text, found = read_runtimes(declarations), declarations.read_text(encoding="utf-8"), []
    for package, known in table.packages.items():
        if package in _of_npm(declarations):
            with stacks.cache.folder() as folder:
                days = Npm(stacks.get(node_stack()), folder).upload_days(package)
        else:
            days = {str(v): day for v, day in upload_days(package).items() if not v.is_prerelease}
        newest = max(known, key=Version)
        new = sorted(
            (release for release in days if Version(release) > Version(newest)), key=Version
        )
        lines = [f'"{release}" = {days[release]}\n' for release in new]
        before, heading, rest = text.partition(f'[packages."{package}"]\n')
        last = f'"{newest}" = {known[newest]}\n'
        text = before + heading + rest.replace(last, "".join([last, *lines]), 1)
        found += [f"{package} {release}" for release in new]
    if found:
        Writer().write({declarations: text.encode()}, kept_in_full)
    return found


def lock_npm(declarations: Path, stacks: Stacks) -> Iterator[Path]:
    """Write and yield the lock of each declared release of an npm package that has none."""
    for package in _of_npm(declarations):
        for release, day in read_runtimes(declarations).packages[package].items():
            if not (lock := npm_lock(declarations, package, release)).exists():
                with stacks.progress(f"Resolving {lock.stem}"), stacks.cache.folder() as folder:
                    text = Npm(stacks.get(node_stack()), folder).resolve(
                        package, release, day + GRACE
                    )
                Writer().write({lock: text.encode()}, generated)
                yield lock


def _of_npm(declarations: Path) -> set[str]:
    runtimes = read_runtimes(declarations).runtimes.values()
    return {runtime.package for runtime in runtimes if runtime.kind == "node"}


def is_stale(stack: Stack) -> bool:
    """Whether a declared stack's lock is missing, or was made from another declaration."""
    assert stack.lock
    return not (stack.lock.exists() and stack.lock.read_text().startswith(header(stack)))


def relock(declarations: Path, stacks: Stacks) -> Iterator[Stack]:
    """Write each stale lock, and yield its stack."""
    for stack in filter(is_stale, locked_stacks(declarations)):
        assert stack.lock
        Writer().write({stack.lock: stacks.resolve(stack).encode()}, generated)
        yield stack
