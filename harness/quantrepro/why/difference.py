"""All that differs in the Python of two builds of ORT, and patches that are made of part of it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from functools import cached_property
from typing import NamedTuple

from quantrepro.stacks.overlays import SESSIONS, Source
from quantrepro.why.edits import MODULE, Edit, applied, edits_between, lines_of, whole_file


class Build(NamedTuple):
    source: Source
    calls: Collection[tuple[str, int]]
    """The file and first line of each function that a scenario ran. A module's line is 1."""


@dataclass(frozen=True)
class Patch:
    source: Source
    """What it applies to."""
    edits: Sequence[Edit]

    @cached_property
    def texts(self) -> Mapping[str, str]:
        """The files that it changes, in full."""
        return {
            file: applied(self.source.get(file, b""), (e for e in self.edits if e.file == file))
            for file in sorted({edit.file for edit in self.edits})
        }

    @property
    def files(self) -> list[str]:
        return [f"onnxruntime/{file}" for file in self.texts]

    @property
    def functions(self) -> list[str]:
        """Code outside any function counts as `<module>`, but for imports and new constants."""
        own = (
            e
            for e in self.edits
            if not e.is_import and not (e.provides and e.functions == [MODULE])
        )
        return list(dict.fromkeys(name for edit in own for name in edit.functions)) or [MODULE]

    @property
    def lines(self) -> int:
        hunks = (line for file in self.texts for line in list(self._diff_of(file))[2:])
        return sum(line.startswith(("+", "-")) for line in hunks)

    @property
    def diff(self) -> str:
        """For `patch -p1`, in the folder that holds the `onnxruntime` package."""
        lines = (line for file in self.texts for line in self._diff_of(file))
        unended = "\n\\ No newline at end of file\n"
        return "".join(line if line.endswith("\n") else line + unended for line in lines)

    def _diff_of(self, file: str) -> Iterator[str]:
        old, new = (lines_of(s) for s in (self.source.get(file, b""), self.texts[file].encode()))
        before = f"a/onnxruntime/{file}" if file in self.source else "/dev/null"
        return unified_diff(old, new, before, f"b/onnxruntime/{file}")


class Difference:
    """The edits that would make one build like another, in the files that a scenario imports."""

    def __init__(self, old: Build, new: Build) -> None:
        self._old, self._new = old, new
        imported = {file for file, _ in [*old.calls, *new.calls]}
        changed = [f for f in new.source if f in imported and old.source.get(f) != new.source[f]]
        self._contents = [(f, old.source.get(f, b""), new.source[f]) for f in changed]
        self._edits = [
            edit
            for each in self._contents
            for edit in (edits_between(*each) if each[0] in old.source else [whole_file(*each)])
        ]

    @cached_property
    def suspects(self) -> list[list[Edit]]:
        """The edits that can matter to the scenario by themselves, as sets to try in turn.

        To remove an import, or to change the sessions, more often breaks a build than mends it.
        """
        every = list(filter(self._is_suspect, self._edits))
        own = [edit for edit in every if edit.file != SESSIONS]
        usual = [edit for edit in own if edit.lines or not edit.is_import]
        return [usual, own, [edit for edit in every if edit.file == SESSIONS]]

    @cached_property
    def whole_files(self) -> list[Edit]:
        return [whole_file(*each) for each in self._contents if each[0] != SESSIONS]

    def with_needs(self, chosen: Iterable[Edit]) -> list[Edit]:
        """Add the new imports, functions and constants that the edits name, and so on."""
        found = set(waiting := list(chosen))
        while waiting:
            user = waiting.pop()
            needed = [e for e in self._providers if e not in found and _serves(e, user)]
            found.update(needed)
            waiting += needed
        return [edit for edit in self._edits if edit in found]

    def patch(self, edits: Sequence[Edit]) -> Patch:
        return Patch(self._old.source, edits)

    @cached_property
    def _providers(self) -> list[Edit]:
        return [edit for edit in self._edits if edit.provides]

    def _is_suspect(self, edit: Edit) -> bool:
        if not (lines := edit.scope.first_lines):
            return not edit.provides
        builds = zip((self._old, self._new), lines, strict=True)
        has_run = any((edit.file, line) in build.calls for build, line in builds)
        # A function that comes or goes matters by itself only as a method, which may override one.
        return has_run and (all(lines) or "." in edit.scope.name)


def _serves(provider: Edit, user: Edit) -> bool:
    is_visible = not provider.is_import or provider.file == user.file or user.is_import
    return is_visible and not provider.provides.isdisjoint(user.uses)
