"""What a stack lacks on a platform, and what it takes to make: known offline, from its lock."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from packaging.tags import parse_tag
from rich.filesize import decimal

from quantrepro.cache import cache_root
from quantrepro.core.columns import spans_of
from quantrepro.core.errors import NoWheel
from quantrepro.core.text import listed
from quantrepro.stacks import platforms
from quantrepro.stacks.declared import declared, releases
from quantrepro.stacks.inventory import SOURCE, File, lock_digest, pins_in, shipped
from quantrepro.stacks.platforms import Platform, marker_holds, ranked_tags
from quantrepro.stacks.runtime_kinds import kind_of
from quantrepro.stacks.stack import Stack, StackKind, package_of


class Footprint(NamedTuple):
    download_bytes: int
    disk_bytes: int


_INTERPRETER = Footprint(40_000_000, 135_000_000)
"""A Python from conda-forge, with its libraries."""
_LITTLE_BYTES = 200_000_000
_PER_STACK = 25_000_000
"""The disk that a stack shares with no other: its folders, and the bytecode of what is imported."""


def this_platform() -> str:
    return platforms.here().name


def lacking(stack: Stack, on: Platform | None = None) -> list[str]:
    """Return the packages that have no wheel here. It is empty too where that is not known."""
    files = {} if stack.kind == StackKind.WHEEL else _files(stack, on or platforms.here())
    return [package for package, file in files.items() if file is None]


def footprint(stacks: Iterable[Stack], made: Iterable[Stack] = ()) -> Footprint:
    """Return roughly what making these takes. Stacks share a wheel's files, by hard links."""
    here, possible = platforms.here(), [stack for stack in stacks if not why_not(stack)]
    old = {part for stack in made for part in parts_of(stack)}
    new = {part for stack in possible for part in parts_of(stack) if part.python} - old
    kinds = (kind_of(stack) for stack in possible if stack.runs_on)
    others = {each for kind in kinds for each in kind.downloads() if not each.entry.exists()}

    def files(some: set[Stack]) -> set[File]:
        return {file for stack in some for file in _files(stack, here).values() if file}

    wheels = files(new) - files(old)
    pythons = {stack.python for stack in new} - {stack.python for stack in old}
    pythons -= {f"{sys.version_info.major}.{sys.version_info.minor}"}
    fetched = sum(not (cache_root() / "pythons" / python).exists() for python in pythons)
    return Footprint(
        sum(wheel.download_bytes for wheel in wheels)
        + sum(each.download_bytes for each in others)
        + fetched * _INTERPRETER.download_bytes,
        sum(wheel.unpacked_bytes for wheel in wheels)
        + sum(each.disk_bytes for each in others)
        + fetched * _INTERPRETER.disk_bytes
        + len(new) * _PER_STACK,
    )


def download_notice(stacks: Sequence[Stack], is_made: Callable[[Stack], bool]) -> str:
    """Return what making these will take. Empty if that is little."""
    parts = {part for stack in stacks for part in parts_of(stack)}
    needed = footprint(stacks, filter(is_made, parts))
    runtimes = list(
        dict.fromkeys(s.runtime for s in stacks if s.runs_on and not (why_not(s) or is_made(s)))
    )
    if needed.download_bytes < (1 if runtimes else _LITTLE_BYTES):
        return ""
    purpose = f" for {listed(runtimes)}" if runtimes else ""
    fewer = " Fewer releases in --ort take less." * (len(stacks) > len({s.runtime for s in stacks}))
    return (
        f"This will download about {decimal(needed.download_bytes)}{purpose}, and need about "
        f"{decimal(needed.disk_bytes)} of disk.{fewer}"
    )


def no_wheel_notice(stacks: Iterable[Stack]) -> str:
    """Return which of these cannot be made here, and which releases can. Empty if all can."""
    stacks = list(dict.fromkeys(stacks))
    of_runtimes = dict.fromkeys(_why_no_runtime(stack) for stack in stacks)
    return " ".join(filter(None, [_missing_wheels(s.on_cpu for s in stacks), *of_runtimes]))


def _missing_wheels(stacks: Iterable[Stack]) -> str:
    here = platforms.here()
    missing = [stack for stack in dict.fromkeys(stacks) if lacking(stack)]
    if not missing:
        return ""
    possible = [stack for stack in declared().values() if stack.release and not lacking(stack)]
    them = "it" if len(set(map(_base, missing))) == 1 else "them"
    others = f"Releases that can run here: {in_words(possible)}." if possible else "No release can."
    return (
        f"On {_named_for(missing, here)}, wheels are missing for {in_words(missing)}, so nothing "
        f"can run on {them}. {others}"
    )


def require_wheels(stacks: Iterable[Stack]) -> None:
    """Raise `NoWheel` before work that needs every one of these."""
    if notice := no_wheel_notice(stacks):
        raise NoWheel(notice)


def why_not(stack: Stack) -> str:
    """Return the sentence for one stack that cannot be made here. Empty if it can."""
    if not (packages := ", ".join(lacking(stack))):
        return _why_no_runtime(stack)
    return (
        f"{stack.name} has no wheel for this platform: {_named_for([stack], platforms.here())} "
        f"lacks {packages}."
    )


def _why_no_runtime(stack: Stack) -> str:
    if not stack.runs_on:
        return ""
    if reason := (kind := kind_of(stack)).why_not_here():
        return reason
    if absent := list(dict.fromkeys(package for each in kind.stacks for package in lacking(each))):
        where = _named_for(kind.stacks, platforms.here())
        return f"The runtime {stack.runtime} cannot run here: {where} has no {', '.join(absent)}."
    return ""


def parts_of(stack: Stack) -> list[Stack]:
    """Return the Python environments of a stack and of its runtime."""
    return [stack.on_cpu, *(kind_of(stack).stacks if stack.runs_on else ())]


def in_words(stacks: Iterable[Stack]) -> str:
    """Return the releases as spans, and then the tools: `1.5.1–1.8.1, 1.9.0, torch-1.9.0`."""
    chosen = {_base(stack).column for stack in stacks}
    return spans_of(chosen, {*releases(), *chosen}, releases())


def _named_for(missing: list[Stack], on: Platform) -> str:
    """Return the platform's name, with the system's version if a newer one would lack less."""
    is_too_old = any(not lacking(stack, replace(on, version=None)) for stack in missing)
    return on.name_and_version if is_too_old else on.name


def _base(stack: Stack) -> Stack:
    return (stack.like or stack).on_cpu


def _files(stack: Stack, on: Platform) -> dict[str, File | None]:
    """Return the file that each package is installed from, as far as a committed lock tells."""
    base = _base(stack)
    changed = set(map(package_of, set(stack.requires) ^ set(base.requires)))
    locked = _locked_files(base, on) if stack.python == base.python else {}
    return {package: file for package, file in locked.items() if package not in changed}


@cache
def _locked_files(stack: Stack, on: Platform) -> dict[str, File | None]:
    lock = stack.lock.read_text(encoding="utf-8") if stack.lock and stack.lock.exists() else ""
    if shipped().locks.get(stack.name) != lock_digest(lock):
        return {}
    ranks = ranked_tags(stack.python, on)

    def rank(file: File) -> int | None:
        if file.tags == SOURCE:
            return len(ranks)
        return min((ranks[tag] for tag in parse_tag(file.tags) if tag in ranks), default=None)

    chosen = {}
    for pin in pins_in(lock):
        if marker_holds(pin.marker, stack.python, on):
            fit = {r: file for file in shipped().files_of(pin) if (r := rank(file)) is not None}
            chosen[package_of(pin.requirement)] = fit[min(fit)] if fit else None
    # Where a lock's markers leave out the platform altogether, it would make an empty stack.
    return chosen or dict.fromkeys(map(package_of, stack.requires))
