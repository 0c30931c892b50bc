"""`quantrepro cache`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from rich.filesize import decimal

from quantrepro.cache import Cache
from quantrepro.commands.display import say
from quantrepro.core.errors import BadInput, unknown

KINDS = (
    "stacks",
    "runtimes",
    "models",
    "resolutions",
    "downloads",
    "programs",
    "pages",
    "bytecode",
    "pythons",
)
"""In the order of pruning: a Python goes only after the stacks that are built on it."""
_NAMES = f"One of {', '.join(KINDS)}, or the start of an entry's name. Default: all."


def command(
    action: Annotated[Literal["show", "prune"], Parameter(help="What to do.")] = "show",
    /,
    *names: Annotated[str, Parameter(help=_NAMES)],
) -> None:
    with Cache() as cache:
        entries = _chosen(
            [e for kind in KINDS for e in sorted((cache.root / kind).glob("*"))], names
        )
        if action == "prune":
            _prune(cache, entries)
        else:
            _show(cache, entries)
        say(f"{decimal(_size(cache.root)):>10}  in all, at {cache.root}", "bold")


def _chosen(entries: list[Path], names: tuple[str, ...]) -> list[Path]:
    def matches(entry: Path, name: str) -> bool:
        return name == entry.parent.name or entry.name.startswith(name)

    for name in names:
        if not name:
            raise BadInput("An entry's name cannot be empty.")
        if name not in KINDS and not any(matches(entry, name) for entry in entries):
            raise unknown("cache entry", name, [*KINDS, *(entry.name for entry in entries)])
    return [entry for entry in entries if not names or any(matches(entry, n) for n in names)]


def _show(cache: Cache, entries: list[Path]) -> None:
    for entry in entries:
        use = "  (in use)" if cache.in_use(entry) else ""
        say(f"{decimal(_size(entry)):>10}  {entry.parent.name}/{entry.name}{use}")
    if entries:
        say(
            "Stacks share files with each other and with the downloads; the total counts each once."
        )


def _prune(cache: Cache, entries: list[Path]) -> None:
    for entry in entries:
        name = f"{entry.parent.name}/{entry.name}"
        pythons = (cache.root / "stacks").glob("*/bin/python")
        if any(python.resolve().is_relative_to(entry) for python in pythons):
            say(f"Kept {name}: a stack is built on it.")
        else:
            say(f"Removed {name}." if cache.remove(entry) else f"Kept {name}: a run is using it.")


def _size(folder: Path) -> int:
    sizes = {}
    for parent, _, files in os.walk(folder):
        for name in files:
            with suppress(FileNotFoundError):  # a run has just removed it
                found = os.lstat(os.path.join(parent, name))
                on_disk = getattr(found, "st_blocks", found.st_size) * 512
                sizes[found.st_ino] = min(found.st_size, on_disk)
    return sum(sizes.values())
