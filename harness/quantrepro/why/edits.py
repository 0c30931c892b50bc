"""The difference between two versions of a Python file, as edits of single statements.

The hunks of a text diff depend on each other, and are full of reformatting. These edits compare
syntax, so almost any choice of them is valid Python.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from quantrepro.core.syntax import parse
from quantrepro.why.statements import (
    FUNCTIONS,
    IMPORTS,
    blocks_of,
    first_line,
    functions_in,
    header_of,
    is_table,
    names_bound,
    names_used,
    paired,
    with_rewrites_joined,
    without_docstring,
)

MODULE = "<module>"


class Scope(NamedTuple):
    name: str = MODULE
    """The outermost function, as `Class.method`, or else the class or the module."""
    first_lines: tuple[int, int] | None = None
    """Where that function starts in the old file and in the new, with 0 if it is not there."""
    depth: int = 0

    def inside(self, name: str) -> str:
        return name if self.name == MODULE else f"{self.name}.{name}"


@dataclass(frozen=True, eq=False)
class Edit:
    file: str
    scope: Scope
    start: int
    end: int
    """It replaces these lines of the old file, counted from 0. For an insertion they are equal."""
    lines: Sequence[str]
    functions: Sequence[str]
    """What it changes, for people. An import changes none."""
    provides: frozenset[str] = frozenset()
    """The new names that it defines for other edits to use."""
    uses: frozenset[str] = field(default_factory=frozenset)
    is_import: bool = False


@lru_cache(maxsize=64)
def lines_of(source: bytes) -> list[str]:
    """Split only where Python does, and keep the line ends."""
    return [line.decode(errors="replace") for line in source.splitlines(keepends=True)]


def applied(source: bytes, edits: Iterable[Edit]) -> str:
    """Return a file with some of its edits, which must be in the order in which they were found."""
    old, new, done = lines_of(source), [], 0
    ending = "\r\n" if old and old[0].endswith("\r\n") else "\n"
    # An insertion at the end of a block goes before one that follows the block.
    for edit in sorted(edits, key=lambda e: (e.start, e.end > e.start, -e.scope.depth)):
        new += old[done : edit.start]
        if new and not new[-1].endswith("\n"):
            new[-1] += ending
        new += [line.rstrip("\r\n") + ending for line in edit.lines]
        done = max(done, edit.end)
    return "".join([*new, *old[done:]])


def whole_file(file: str, old: bytes, new: bytes) -> Edit:
    """Return one edit for all of a file. A new one provides its module's name."""
    tree, module = parse(new), file.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    changed = [name for edit in edits_between(file, old, new) for name in edit.functions]
    provides = frozenset([] if old else [module])
    ends = 0, len(lines_of(old))
    return Edit(file, Scope(), *ends, lines_of(new), changed, provides, names_used([tree]))


def edits_between(file: str, old: bytes, new: bytes) -> list[Edit]:
    comparison = _Comparison(file, lines_of(old), lines_of(new))
    return list(comparison.of_blocks(parse(old).body, parse(new).body, Scope()))


@dataclass
class _Comparison:
    file: str
    old: list[str]
    new: list[str]

    def of_blocks(self, old: list[ast.stmt], new: list[ast.stmt], scope: Scope) -> Iterator[Edit]:
        indent, kept = self._indent(old), without_docstring(old)
        place = _span(self.old, kept[0])[0] if kept else (old[0].end_lineno or 0) if old else 0
        imported = [{alias for each in block for alias in _aliases(each)} for block in (old, new)]
        bound = names_bound(old)
        pairs = paired(kept, without_docstring(new))
        for before, after in with_rewrites_joined(pairs) if _is_local(scope) else pairs:
            place = max(place, before.end_lineno or 0) if before else place
            if isinstance(after, IMPORTS):
                for alias in (alias for alias in _aliases(after) if alias not in imported[0]):
                    one = parse(alias).body[0]
                    names = frozenset() if "__future__" in alias else names_bound([one]) - bound
                    lines, uses = [f"{indent}{alias}"], frozenset(re.findall(r"\w+", alias))
                    yield Edit(self.file, scope, place, place, lines, (), names, uses, True)
            elif before and after:
                yield from self._of_pair(before, after, scope, indent)
            elif after:
                names = frozenset() if _is_local(scope) else names_bound([after]) - bound
                edit = self._edit(None, after, scope, indent)
                gap = [""] * (2 - bool(indent)) * isinstance(after, (*FUNCTIONS, ast.ClassDef))
                lines = [*gap, *edit.lines]
                yield replace(edit, start=place, end=place, lines=lines, provides=names)
            elif isinstance(before, IMPORTS):
                if imported[1].isdisjoint(_aliases(before)):
                    yield replace(self._edit(before, None, scope, indent), is_import=True)
            # What a module no longer defines does no harm, and unchanged code may still use it.
            elif before and (scope.name != MODULE or not names_bound([before])):
                yield self._edit(before, None, scope, indent)

    def _of_pair(self, old: ast.stmt, new: ast.stmt, scope: Scope, indent: str) -> Iterator[Edit]:
        if ast.dump(old) == ast.dump(new):
            return
        if is_table(old) and is_table(new):
            yield from self._of_rows(old, new, scope, indent)
            return
        blocks = [blocks_of(each) for each in (old, new)]
        if not (
            self._shape(self.old, old) and self._shape(self.old, old) == self._shape(self.new, new)
        ):
            yield self._edit(old, new, scope, indent)
            return
        scope = _within(scope, old, new)
        if ast.dump(header_of(old)) != ast.dump(header_of(new)):
            span = first_line(old) - 1, _span(self.old, blocks[0][0][0])[0]
            lines = self.new[first_line(new) - 1 : _span(self.new, blocks[1][0][0])[0]]
            uses = names_used([header_of(new, annotated=True)])
            yield Edit(self.file, scope, *span, _moved(lines, indent), [scope.name], uses=uses)
        for before, after in zip(*blocks, strict=True):
            yield from self.of_blocks(before, after, scope._replace(depth=scope.depth + 1))

    def _of_rows(self, old: ast.stmt, new: ast.stmt, scope: Scope, indent: str) -> Iterator[Edit]:
        """Yield an edit for each row of a table, such as the quantizer's registry of operators."""
        (start, end), rows = (
            _span(self.old, old),
            _moved(self.new[slice(*_span(self.new, new))], indent),
        )
        sides = ([line.strip() for line in lines] for lines in (self.old[start:end], rows))
        for change, a, a_end, b, b_end in SequenceMatcher(
            None, next(sides), next(sides)
        ).get_opcodes():
            for step in range(max(a_end - a, b_end - b) * (change != "equal")):
                span = (start + min(a + step, a_end), start + min(a + step + 1, a_end))
                lines = rows[b:b_end][step : step + 1]
                uses = frozenset(re.findall(r"\w+", "".join(lines)))
                yield Edit(self.file, scope, *span, lines, [scope.name], uses=uses)

    def _edit(self, old: ast.stmt | None, new: ast.stmt | None, scope: Scope, indent: str) -> Edit:
        """Return the edit that replaces, inserts or deletes a whole statement."""
        span = _span(self.old, old) if old else (0, 0)
        lines = _moved(self.new[slice(*_span(self.new, new))], indent) if new else []
        statement = new or old
        assert statement
        defined = [] if _is_local(scope) else [*map(scope.inside, functions_in(statement))]
        scope = _within(scope, old, new)
        uses = names_used([new] if new else [])
        return Edit(self.file, scope, *span, lines, defined or [scope.name], uses=uses)

    def _indent(self, block: list[ast.stmt]) -> str:
        return self.old[block[0].lineno - 1][: block[0].col_offset] if block else ""

    @staticmethod
    def _shape(lines: list[str], statement: ast.stmt) -> list[object]:
        """Return what two compound statements must share to be compared block by block."""
        starts = [(lines[b[0].lineno - 1], b[0].col_offset) for b in blocks_of(statement)]
        if not starts or any(line[:column].strip() for line, column in starts):
            return []  # it is simple, or has a block on its header's line
        handlers = [ast.dump(each.type or each) for each in getattr(statement, "handlers", ())]
        return [type(statement), *handlers, *(line.split()[0] == "elif" for line, _ in starts)]


def _is_local(scope: Scope) -> bool:
    return scope.first_lines is not None


def _within(scope: Scope, old: ast.stmt | None, new: ast.stmt | None) -> Scope:
    statement = new or old
    if _is_local(scope) or not isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
        return scope
    lines = (first_line(old) if old else 0, first_line(new) if new else 0)
    is_function = isinstance(statement, FUNCTIONS)
    return Scope(scope.inside(statement.name), lines if is_function else None, scope.depth)


def _aliases(statement: ast.stmt) -> list[str]:
    """Return an import as one statement for each name."""
    if not isinstance(statement, IMPORTS):
        return []
    singles = [copy(statement) for _ in statement.names]
    for single, alias in zip(singles, statement.names, strict=True):
        single.names = [alias]
    return list(map(ast.unparse, singles))


def _span(lines: list[str], statement: ast.stmt) -> tuple[int, int]:
    """Return a statement's lines, with the comments just above it."""
    start = first_line(statement) - 1
    while start and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return start, statement.end_lineno or statement.lineno


def _moved(lines: Sequence[str], indent: str) -> list[str]:
    """Return lines of the new file with the indentation that their place has in the old."""
    first = next(line for line in lines if not line.lstrip().startswith("#"))
    own = first[: len(first) - len(first.lstrip())]
    return [
        indent + line[len(own) :] if line.strip() and line.startswith(own) else line
        for line in lines
    ]
