"""When a part of ORT's API went or came, and what took its place, found by asking the releases."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from textwrap import dedent
from typing import NamedTuple

from quantrepro.core.columns import Column
from quantrepro.core.errors import NoAnswer, NotInstallable
from quantrepro.core.syntax import parse
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job
from quantrepro.guest.api_lookup import look_for
from quantrepro.judge.observation import Missing
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.triage.trial import TriageTrial

_STRIDE = 3
"""Releases are asked this far apart until one has it, since each may have to be installed."""


class _Reply(NamedTuple):
    present: bool
    beside: list[str]
    defines: dict[str, list[str]]


@dataclass
class ApiChange:
    missing: Missing
    column: Column
    """The release on which the script asked for it."""
    asked: int = 0
    """How many releases were asked."""
    last_with: Column | None = None
    """If it went: the last release that has it."""
    first_without: Column | None = None
    first_with: Column | None = None
    """If it came later: the first release that has it."""
    new_module: str | None = None
    """The module that has its contents now."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The names that went with it or, for a slip, the one that is misspelt, each with its heir."""
    dropped: list[str] = field(default_factory=list)
    """The arguments that went and have no heir."""
    mended: TriageTrial | None = None
    """The trial of the script after the change, or on `last_with` if a package makes the call."""
    changed_lines: list[str] = field(default_factory=list)


def find_change(
    engine: Engine, missing: Missing, column: Column, release: Column, confined: bool
) -> ApiChange:
    """`release` is the ORT of `column`, or the latest for a build that is no release.

    The script chose the module that is asked for, so a `confined` one's is imported in the sandbox.
    """
    replies: dict[Column, _Reply | None] = {}

    def ask(asked: Column) -> _Reply | None:
        if asked not in replies:
            replies[asked] = _ask(engine, missing, asked, confined)
        return replies[asked]

    def has(asked: Column) -> bool:
        return bool((reply := ask(asked)) and reply.present)

    place, change = releases().index(release), ApiChange(missing, column)
    older, newer = releases()[: place + 1][::-1], releases()[place:]
    for ordered in (older, newer):
        strided = [*ordered[1::_STRIDE], ordered[-1]]
        if (far := next((r for r in strided if has(r)), None)) is not None:
            index = ordered.index(far)
            while index and has(ordered[index - 1]):
                index -= 1
            if ordered is newer:
                change.first_with = ordered[index]
            else:
                change.last_with = ordered[index]
                change.first_without = ordered[index - 1] if index else column
            break
    before, now = change.last_with and ask(change.last_with), ask(release)
    if before and now:
        _find_heirs(change, before, now)
    elif now and not change.first_with:
        change.renamed = _paired([missing.word], now.beside)
    change.asked = sum(reply is not None for reply in replies.values())
    return change


def rewritten(source: str, change: ApiChange) -> str:
    """Return a script as it should read after the change."""
    missing = change.missing
    for argument in change.dropped:
        source = _without_argument(source, missing.name.rpartition(".")[2], argument)
    for old, new in change.renamed.items():
        source = re.sub(rf"\b{old}\b", new, source)
    if change.new_module and missing.word not in change.renamed:
        word = missing.word
        # from onnxruntime.quantization import a, word, b
        line = rf"(?m)^([ \t]*)from {re.escape(missing.module)} import (.*\b{word}\b.*)$"

        def split(found: re.Match[str]) -> str:
            names = [name.strip() for name in found[2].strip("() ").split(",")]
            homes = {
                n: change.new_module if n.split()[0] == word else missing.module for n in names
            }
            return "\n".join(f"{found[1]}from {homes[name]} import {name}" for name in names)

        source = re.sub(line, split, source)
    return source


def changed_statements(old: str, new: str) -> list[str]:
    """Return the simple statements of `new` that `old` does not have."""
    before = {ast.dump(node) for node in ast.walk(parse(old)) if isinstance(node, ast.stmt)}
    simple = (n for n in ast.walk(parse(new)) if isinstance(n, ast.stmt) and not hasattr(n, "body"))
    changed = sorted((n for n in simple if ast.dump(n) not in before), key=lambda n: n.lineno)
    return [dedent(ast.get_source_segment(new, node, padded=True) or "") for node in changed]


def _ask(engine: Engine, missing: Missing, release: Column, confined: bool) -> _Reply | None:
    arguments = {"module": missing.module, "name": missing.name, "argument": missing.argument}
    try:
        job = Job(look_for, arguments, confined=confined)
        returned = engine.observe(stack_named(release), job).returned
    except (NoAnswer, NotInstallable):
        return None
    finally:
        engine.release(stack_named(release))
    return _Reply(**returned) if returned else None


def _find_heirs(change: ApiChange, before: _Reply, now: _Reply) -> None:
    missing = change.missing
    arrived = [name for name in now.beside if name not in before.beside]
    old_module = ".".join(filter(None, [missing.module, missing.name]))
    if missing.argument:
        gone = [name for name in before.beside if name not in now.beside]
        change.renamed = _paired(gone, arrived)
        change.dropped = [name for name in gone if name not in change.renamed]
    elif contents := before.defines.get(old_module):
        shared = dict(_sharing(contents, now.defines, before.defines))
        if change_to := max(shared, key=shared.__getitem__, default=None):
            change.new_module, heirs = change_to, now.defines[change_to]
            gone = [name for name in contents if name not in heirs]
            change.renamed = {missing.word: change_to.rpartition(".")[2]}
            change.renamed |= _paired(gone, [name for name in heirs if name not in contents])
    else:
        # Each name comes with its module, and ORT's tools have many a `main` of their own.
        package = ".".join(missing.module.split(".")[:2])
        homes = [m for m in now.defines if m.startswith(package) and missing.name in now.defines[m]]
        change.new_module = homes[0] if homes else None
        change.renamed = {} if homes else _paired([missing.word], arrived)


def _sharing(
    contents: list[str], now: Mapping[str, list[str]], before: Mapping[str, list[str]]
) -> Iterator[tuple[str, int]]:
    """Yield the modules that gained at least half of a module's names, each with how many."""
    for module, names in now.items():
        count = len(set(contents).intersection(names).difference(before.get(module, ())))
        if 2 * count >= len(contents):
            yield module, count


def _paired(old: list[str], new: list[str]) -> dict[str, str]:
    return {name: near for name in old for near in get_close_matches(name, new, n=1, cutoff=0.8)}


def _without_argument(source: str, function: str, argument: str) -> str:
    lines = [line.encode() for line in source.split("\n")]  # the parser counts bytes
    calls = (node for node in ast.walk(parse(source)) if isinstance(node, ast.Call))
    named = (call for call in calls if ast.unparse(call.func).endswith(function))
    keywords = [keyword for call in named for keyword in call.keywords if keyword.arg == argument]
    for keyword in sorted(keywords, key=lambda k: (k.lineno, k.col_offset), reverse=True):
        first, last = keyword.lineno - 1, (keyword.end_lineno or 0) - 1
        rest = re.sub(rb"^\s*, ?", b"", lines[last][keyword.end_col_offset :])
        line = lines[first][: keyword.col_offset] + rest
        lines[first : last + 1] = [line.replace(b", )", b")")] if line.strip() else []
    return b"\n".join(lines).decode()
