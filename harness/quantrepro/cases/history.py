"""A case's recorded verdicts and facts, and the file that holds them."""

import json
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from textwrap import fill
from typing import NamedTuple

import msgspec
from packaging.version import Version

from quantrepro.cases.causes import Boundary, Cause
from quantrepro.cases.comments import with_comments
from quantrepro.cases.facts import Facts
from quantrepro.core.authorship import kept_in_full
from quantrepro.core.columns import Column, grouped, in_order, is_release
from quantrepro.core.decoding import decode
from quantrepro.core.errors import BadInput
from quantrepro.core.writer import Writer
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import declared

FORMAT = 1


class Entry(NamedTuple):
    verdict: Verdict
    symptom: str | None = None
    fell_back: bool = False
    """For `unsupported`: whether the runtime left the quantized work to the CPU."""
    detail: str = ""
    """What went wrong, which only a survey keeps."""


@dataclass
class History:
    scenarios: dict[str, dict[Column, Entry]] = field(default_factory=dict)
    """What was measured on one runtime: by scenario, and then by release or tool stack."""
    facts: dict[str, Facts] = field(default_factory=dict)
    """What each scenario that shows the bug does. Older histories have none."""
    causes: list[Cause] = field(default_factory=list)
    """What `why` found at its boundaries, oldest first."""

    def spans(self, scenario: str) -> list[tuple[Entry, list[Column]]]:
        return grouped(self.scenarios.get(scenario, {}))

    def boundaries(self, scenario: str) -> list[Boundary]:
        """Return where a scenario turns between `reproduced` and `clean`, past other verdicts."""
        entries = self.scenarios.get(scenario, {})
        telling = [
            (release, entries[release].verdict == Verdict.REPRODUCED)
            for release in in_order(filter(is_release, entries))
            if entries[release].verdict in (Verdict.REPRODUCED, Verdict.CLEAN)
        ]
        return [
            Boundary(before, after, "broke" if shows else "fixed")
            for (before, showed), (after, shows) in pairwise(telling)
            if showed != shows
        ]

    def with_causes(self, causes: Iterable[Cause]) -> "History":
        """Return it with those of the causes that lie at one of its boundaries."""
        kept = [c for c in causes if any(c.boundary in self.boundaries(s) for s in c.scenarios)]
        order = in_order({cause.after for cause in kept})
        return replace(self, causes=sorted(kept, key=lambda cause: order.index(cause.after)))

    def expected(self, scenario: str, column: Column | None) -> Verdict | None:
        entry = self.held_to(scenario, column)
        return entry.verdict if entry else None

    def held_to(self, scenario: str, column: Column | None) -> Entry | None:
        """Return what a release or a tool's stack is held to, and for `None` the newest entry."""
        entries = self.scenarios.get(scenario, {})
        if column in entries:
            return entries[column]
        ran = in_order(filter(is_release, entries))
        if not ran or (column and not is_release(column)):
            return None
        later = [release for release in ran if column and Version(release) > Version(column)]
        if not later:
            return entries[ran[-1]]
        after, before = entries[later[0]], entries[ran[-len(later) - 1 :][0]]
        if later == ran or after.verdict != before.verdict:
            return None
        return after if after == before else Entry(after.verdict)


class _StoredSpan(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    on: str
    verdict: Verdict
    symptom: str | None = None
    fell_back: bool = False
    detail: str = ""
    unrun: str = ""


class _StoredRuntime(msgspec.Struct, forbid_unknown_fields=True):
    releases: str
    scenarios: dict[str, list[_StoredSpan]]


class _Stored(msgspec.Struct, forbid_unknown_fields=True):
    format: int
    scenarios: dict[str, list[_StoredSpan]]
    releases: str = ""
    facts: dict[str, Facts] = {}
    causes: list[Cause] = []
    runtimes: dict[str, _StoredRuntime] = {}


def read_history(path: Path) -> History:
    """Return the CPU's."""
    return read_histories(path)[CPU.name]


def read_histories(path: Path) -> dict[str, History]:
    """Return each runtime's, the CPU's first. They share the facts, and only the CPU has causes."""
    if not path.exists():
        return {CPU.name: History()}
    try:
        table = tomllib.loads(decode(path.read_bytes(), path))
        if isinstance(table.get("format"), int) and table["format"] > FORMAT:
            raise ValueError(f"it has format {table['format']}; upgrade quantrepro to read it")
        stored = msgspec.convert(table, _Stored)
        if CPU.name in stored.runtimes:
            raise ValueError("the CPU's verdicts belong under [scenarios]")
        others = {name: History(_verdicts(r), stored.facts) for name, r in stored.runtimes.items()}
        return {CPU.name: History(_verdicts(stored), stored.facts, stored.causes), **others}
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise BadInput(f"The history {path} cannot be read: {error}") from error


def write_history(
    path: Path, history: History, releases: Iterable[Column], runtime: str = CPU.name
) -> None:
    """Replace one runtime's verdicts, and the facts. All else in the file is kept.

    The CPU's `releases` are listed in the file, so that one that appears later is not taken as run.
    """
    others = read_histories(path) | {runtime: history}
    of_cpu = others.pop(CPU.name)
    lines = [
        "# Written by `quantrepro record`. A span covers the releases below, less its `unrun`.",
        f"format = {FORMAT}",
        *_verdict_lines(of_cpu, releases, "scenarios"),
    ]
    for name, facts in history.facts.items():
        lines += [f"\n[facts.{_key(name)}]", *_assignments(facts)]
    for cause in of_cpu.causes:
        lines += ["\n[[causes]]", *_assignments(cause)]
    for name in sorted(others):
        table = f"runtimes.{_key(name)}"
        lines += [f"\n[{table}]", *_verdict_lines(others[name], (), f"{table}.scenarios")]
    old = decode(path.read_bytes(), path) if path.exists() else ""
    text = with_comments("\n".join(lines), old)
    Writer().write({path: text.encode()}, kept_in_full)


def _verdicts(stored: _Stored | _StoredRuntime) -> dict[str, dict[Column, Entry]]:
    known = _listed(stored.releases)
    return {name: _entries(spans, known) for name, spans in stored.scenarios.items()}


def _verdict_lines(history: History, releases: Iterable[Column], table: str) -> list[str]:
    ran = {column for entries in history.scenarios.values() for column in entries}
    known = in_order({*releases, *filter(is_release, ran)})
    listed = fill(" ".join(known), 100)
    lines = [f'releases = """\n{listed}"""' if len(listed) > 80 else f'releases = "{listed}"']
    lines.append(f"\n[{table}]")
    for name in history.scenarios:
        spans = [_span_line(*span, known) for span in history.spans(name)]
        if known[1:] or spans[1:]:
            lines += [f"{_key(name)} = [", *(f"  {span}," for span in spans), "]"]
        else:
            lines.append(f"{_key(name)} = [{''.join(spans)}]")
    return lines


def _assignments(table: msgspec.Struct) -> list[str]:
    return [_assignment(key, value) for key, value in msgspec.to_builtins(table).items()]


def _assignment(key: str, value: object) -> str:
    """A list that is too long for a line goes on as few lines as will hold it."""
    line = f"{key} = {json.dumps(value, ensure_ascii=False)}"
    if len(line) <= 100 or not isinstance(value, tuple | list):
        return line
    rows = [" "]
    for item in (f" {json.dumps(each, ensure_ascii=False)}," for each in value):
        if len(rows[-1] + item) > 100:
            rows.append(" ")
        rows[-1] += item
    return "\n".join([f"{key} = [", *filter(str.strip, rows), "]"])


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)


def _span_line(entry: Entry, measured: list[Column], known: list[Column]) -> str:
    on = " to ".join(dict.fromkeys([measured[0], measured[-1]]))
    unrun = " ".join(r for r in _covered(on, known) if r not in measured)
    fields = msgspec.to_builtins(_StoredSpan(on, *entry, unrun))
    pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items())
    return f"{{ {', '.join(pairs)} }}"


def _entries(spans: list[_StoredSpan], known: list[Column]) -> dict[Column, Entry]:
    entries: dict[Column, Entry] = {}
    for span in spans:
        if span.verdict == Verdict.ERROR:
            raise ValueError(f"`error` on {span.on} is no answer, and cannot be recorded")
        covered, unrun = (
            _covered(span.on, known),
            [*map(_release, span.unrun.replace(",", " ").split())],
        )
        for release in set(unrun).difference(covered):
            raise ValueError(f"{release} is among the `unrun` of {span.on!r}, but not in that span")
        for column in (c for c in covered if c not in unrun):
            if column in entries:
                raise ValueError(f"two spans cover {column}")
            entries[column] = Entry(span.verdict, span.symptom, span.fell_back, span.detail)
    return entries


@cache
def _listed(releases: str) -> list[Column]:
    """Nearly every history has the same list."""
    return in_order({_release(name) for name in releases.replace(",", " ").split()})


def _release(typed: str) -> Column:
    """Return the release meant by `1.11.0`, `1.11`, `v1.11.0` or `ort-1.11.0`."""
    if not (found := re.fullmatch(r"(?i)(?:ort-|v)?(\d+\.\d+)(\.\d+(?:\.post\d+)?)?", typed)):
        raise ValueError(f"{typed!r} is not a release, a tool's stack, or `OLDER to NEWER`")
    return Column(found[1] + (found[2] or ".0"))


def _covered(on: str, known: list[Column]) -> list[Column]:
    if on in declared() and not declared()[on].release:
        return [Column(on)]
    ends = [_release(end) for end in re.split(r"(?i)\s+to\s+|\s*–\s*", on.strip())]
    if len(ends) > 2 or not set(ends) <= set(known) or known.index(ends[0]) > known.index(ends[-1]):
        raise ValueError(f"{on!r} is not one of its `releases`, or `OLDER to NEWER` of two")
    return known[known.index(ends[0]) : known.index(ends[-1]) + 1]
