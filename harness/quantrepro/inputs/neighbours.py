"""The folder that a script's trials start from: the script, and the files that came with it."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from quantrepro.core.errors import BadInput
from quantrepro.guest.scripts import MIRROR
from quantrepro.inputs.files import MIB, MOST_FILES, link_or_copy, shown_files
from quantrepro.inputs.foreign_paths import Reach, move_paths
from quantrepro.inputs.naming import Named, external_data, named_by
from quantrepro.inputs.script import Script

MOST_UNNAMED = 64 * MIB
"""Of the files that a trusted script gets without naming them."""
_GIVEN = "arguments"


@dataclass(frozen=True)
class Staged:
    folder: Path
    script: str
    """Its path within the folder."""
    arguments: list[str]
    size: int
    left_out: list[str]
    """The entries beside a trusted script that trials go without, for their size."""
    unmet: list[str]
    """The patterns by which a confined script looks for files that it was not given."""
    replaced: dict[str, str]
    """The reporter's paths that now lead to files that came with the script, and to which."""
    files: Mapping[str, str]
    """The paths within the folder of the files that came with the script, by name."""
    guessed: dict[str, str]
    """The reporter's paths that were taken for folders, by their places in a job's folder."""
    local: list[Path]
    """The places that stand for paths of this machine. No other file may stand in for theirs."""
    supplied: dict[str, str | None] = field(default_factory=dict)
    """Places in a job's folder where a trial looked in vain, each with the file to copy there.

    For one without a file only its folder is made, since the script may write there.
    """

    def supply(self, place: str) -> bool:
        """Provide for a path that the script makes as it runs. Return whether that is news."""
        if place in self.supplied:
            return False
        name, is_local = Path(place).name, any(map(Path(place).is_relative_to, self.local))
        self.supplied[place] = file = None if is_local else self.files.get(name)
        if file:
            self.replaced[place.removeprefix("work/").removeprefix(f"{MIRROR}/")] = name
        return bool(file) or Path(place).parent != Path("work", self.script).parent

    def withdraw(self, place: str) -> bool:
        """Remove a folder that was made on a guess, and is in the way. Return whether it was."""
        if typed := self.guessed.pop(place, None):
            shutil.rmtree(self.folder / place.removeprefix("work/"), ignore_errors=True)
            self.replaced.pop(typed, None)
        return bool(typed)


def files_of(script: Script) -> list[Path]:
    """Return the user's files that the script is known to read."""
    named = [] if script.archive else named_by(script).files
    return [script.path, *named, *script.given, *filter(Path.is_file, _typed_paths(script))]


def stage_script(script: Script, target: Path, *, confined: bool) -> Staged:
    """Link the script and its files into `target`.

    A confined script gets what it names, and any other the rest of its folder too, within limits.
    """
    root = Path(os.path.abspath(script.archive or script.folder))
    main = target / script.folder.relative_to(root) / script.file_name
    named, left_out = Named() if script.archive else named_by(script), []
    if script.archive or not confined:
        left_out = _add_the_rest(named, root, limited=not script.archive)
    for folder in named.folders:
        (target / folder.relative_to(root)).mkdir(parents=True, exist_ok=True)
    links = {target / file.relative_to(root): file for file in named.files}
    for path in script.given:
        inside = Path(os.path.abspath(path))
        own = target / inside.relative_to(root) if inside.is_relative_to(root) else None
        links |= _linked(path, own or main.with_name(inside.name), required=True)
    offered = (place for place in links if script.archive or place.parent == main.parent)
    within = {p.name: p for p in offered if p.suffix not in (".py", ".ipynb")}
    files = {name: links[place] for name, place in within.items()}
    reach = Reach(root, list(links.values())) if confined else None
    moved = move_paths(script.source, script.folder, files, reach)
    for place in moved.folders:
        with suppress(OSError):  # on Windows, for a pattern such as /data/*
            (main.parent / place).mkdir(parents=True, exist_ok=True)
    for place, file in moved.links.items():
        links |= _linked(file, main.parent / place)
    arguments = list(_reachable_arguments(script, main.parent, links))
    links.pop(main, None)
    for where, file in links.items():
        link_or_copy(file, where)
    main.parent.mkdir(parents=True, exist_ok=True)
    main.write_bytes(script.encoded(moved.source))
    in_job = Path("work", main.parent.relative_to(target))
    return Staged(
        target,
        main.relative_to(target).as_posix(),
        arguments,
        size=sum(file.stat().st_size for file in links.values()),
        left_out=left_out,
        unmet=[p for p in named.unmet if not any(place.match(p) for place in links)],
        replaced=moved.replaced,
        files={name: place.relative_to(target).as_posix() for name, place in within.items()},
        guessed={(in_job / place).as_posix(): typed for place, typed in moved.guessed.items()},
        local=[in_job / place for place in moved.local],
    )


def _add_the_rest(named: Named, root: Path, *, limited: bool) -> list[str]:
    """Add the scripts and then the smallest entries first, and return those that found no room."""
    shown = (e for e in sorted(root.iterdir()) if not e.name.startswith((".", "__pycache__")))
    entries = {e: shown_files(e, None) for e in shown if not root.is_relative_to(e.resolve())}
    sizes = {
        entry: sum(file.stat().st_size for file in files if file not in named.files)
        for entry, files in entries.items()
    }
    room, places, left_out = MOST_UNNAMED, MOST_FILES, []
    for entry in sorted(entries, key=lambda entry: (entry.suffix != ".py", sizes[entry])):
        if limited and sizes[entry] and (sizes[entry] > room or len(entries[entry]) > places):
            left_out.append(entry.name)
        else:
            room, places = room - sizes[entry], places - len(entries[entry])
            named.files |= dict.fromkeys(entries[entry])
            named.folders.update([entry] if entry.is_dir() else [])
    return left_out


def _linked(path: Path, place: Path, *, required: bool = False) -> dict[Path, Path]:
    """Return the links that put a file, with its external data, or a folder at `place`."""
    files = shown_files(path, None)
    if required and not files:
        raise BadInput(f"--file {path} is no file, and no folder of 1 to {MOST_FILES:,} files.")
    links = {place / file.relative_to(path): file for file in files}
    for data in external_data(path, path.parent):
        links[place.parent / data.relative_to(path.parent)] = data
    return links


def _typed_paths(script: Script) -> Iterator[Path]:
    return (Path(_split(argument)[1]) for argument in script.arguments)


def _split(argument: str) -> tuple[str, str]:
    """Return `--flag=`, if it has one, and the rest."""
    flag, equals, typed = argument.rpartition("=") if argument[:2] == "--" else ("", "", argument)
    return flag + equals, typed


def _reachable_arguments(script: Script, folder: Path, links: dict[Path, Path]) -> Iterator[str]:
    """Yield the arguments, changed to name a copy where one names something of the user's."""
    for number, argument in enumerate(script.arguments):
        flag, typed = _split(argument)
        path, place = Path(typed), Path(typed)
        if not (typed and os.path.exists(path)):
            yield argument
            continue
        stays = not path.is_absolute() and ".." not in path.parts
        if not (stays and (script.folder / path).resolve() == path.resolve()):
            place = Path(_GIVEN, str(number), path.resolve().name)
        linked = _linked(path, folder / place) if path.name or place == path else {}
        links |= linked
        yield f"{flag}{place}" if linked and place != path else argument
