"""`quantrepro diff`."""

from functools import partial
from typing import Annotated, NamedTuple, get_args

from cyclopts import Parameter
from rich.text import Text

from quantrepro.cases.likeness import Likeness
from quantrepro.commands import browsing, options
from quantrepro.commands.case_filter import (
    NO_FACTS,
    CaseFilter,
    Operators,
    case_filter,
    lacks_facts,
)
from quantrepro.commands.model_likeness import ModelFile, Shown, UsersModel, place, users_model
from quantrepro.commands.model_options import ModelOptions
from quantrepro.core.columns import Column
from quantrepro.core.text import plain
from quantrepro.guest.runtimes import CPU
from quantrepro.reports import answers, backlog, releases
from quantrepro.reports.contents import Report, Row, Section
from quantrepro.reports.releases import Change, Gravity

_SECTIONS: dict[Change, str] = {
    "goes": "Go away",
    "partly goes": "Partly fixed, and still there",
    "arrives": "Arrive",
    "unknown": "Change, without being known to go or arrive",
}


class _Changed(NamedTuple):
    """Those scenarios of a case that change alike."""

    section: Section
    rows: list[Row]
    gravity: Gravity
    likeness: Likeness | None
    lacks_facts: bool


def command(
    a: Annotated[str, Parameter(name="A", help="The release that you use.")],
    b: Annotated[str, Parameter(name="B", help="The release that you would move to.")],
    /,
    *,
    on: options.On = CPU.name,
    operator: Operators = (),
    model: ModelFile = None,
    flags: ModelOptions = ModelOptions(),  # noqa: B008 (it is frozen)
    cases: options.Cases = None,
) -> int:
    return browsing.on_each_runtime(
        on, cases, [a, b], partial(_diff, operator, model, flags, cases)
    )


def _diff(
    operator: Operators,
    model: ModelFile,
    flags: ModelOptions,
    cases: options.Cases,
    report: Report,
    asked: list[Column],
) -> Text:
    (old, new), wanted = asked, case_filter(flags, operator, report)
    kept = [section for section in report.sections if wanted.keeps(section, old, new)]
    shown = [each for section in kept for each in _shown(section, section.bugs, old, new)]
    yours = users_model(model, flags, report, shown)
    changes = _changes(kept, old, new, wanted, yours)
    changing = [s for s in report.sections if any(releases.change(s, r, old, new) for r in s.bugs)]
    text = Text(f"Known bugs from {old} to {new}, as recorded.\n")
    text += wanted.preface(len({s.name for s in changing} - {s.name for s in kept}))
    text += _silent_count(changes)
    sections = [(title, changes[change]) for change, title in _SECTIONS.items()]
    if yours:
        found = [each.likeness for some in changes.values() for each in some]
        text += yours.preface(found, [old, new], cases)
        alike = [each for each in changes["stays"] if each.likeness]
        sections.append(("On both, and like your model", alike))
    for title, some in sections:
        if some or title in (_SECTIONS["goes"], _SECTIONS["arrives"]):
            text.append(browsing.group_heading(title, len(some)))
        for section, rows, gravity, likeness, no_facts in some:
            there = (releases.headlines(section, rows, release) for release in (new, old))
            headlines = next(filter(None, there), [])
            likeness_lines = yours.lines(likeness) if yours else None
            text.append(browsing.heading(section, gravity, headlines, likeness_lines))
            text.append(_case(section, rows, old, new))
            text.append(browsing.line(f"{NO_FACTS}.", "yellow") if no_facts else "")
    staying = [_staying(each, old, new) for each in changes["stays"]]
    return text.append(f"\nOn both: {plain(', '.join(staying)) or 'none'}")


def _shown(section: Section, rows: list[Row], *columns: Column) -> list[Shown]:
    return [(section, r, c) for c in columns for r in releases.showing(section, c) if r in rows]


def _changes(
    sections: list[Section], old: Column, new: Column, wanted: CaseFilter, yours: UsersModel | None
) -> dict[Change, list[_Changed]]:
    changes: dict[Change, list[_Changed]] = {change: [] for change in get_args(Change)}
    for change, found in changes.items():
        for section in sorted(sections, key=backlog.by_reach):
            if rows := [r for r in section.bugs if releases.change(section, r, old, new) == change]:
                gravity = releases.gravity(section, rows, old, new)
                likeness = yours.likeness(_shown(section, rows, old, new)) if yours else None
                no_facts = bool(wanted or yours) and lacks_facts(section, old, new)
                found.append(_Changed(section, rows, gravity, likeness, no_facts))
        found.sort(key=lambda each: (place(each.likeness), each.lacks_facts, each.gravity))
    return changes


def _silent_count(changes: dict[Change, list[_Changed]]) -> Text:
    silent = {c: sum(e.gravity == Gravity.SILENT for e in found) for c, found in changes.items()}
    return Text(
        "Silent bugs, which give a wrong result and no error, come first. Of those alone: "
        f"{silent['goes']} going, {silent['arrives']} arriving, {silent['stays']} staying.\n"
    )


def _staying(changed: _Changed, old: Column, new: Column) -> str:
    """Return a case's name, with the caveats of whichever of its scenarios has the fewest."""

    def caveats(row: Row) -> list[str]:
        unrun = [] if {old, new} <= row.entries.keys() else ["presumably: not run on both"]
        return [*unrun, *answers.conditions(row)]

    name = changed.section.name
    fewest = min(map(caveats, changed.rows), key=len) + ["no facts recorded"] * changed.lacks_facts
    return f"{name} ({', '.join(fewest)})" if fewest else name


def _case(section: Section, rows: list[Row], old: Column, new: Column) -> Text:
    def describe(row: Row) -> str:
        verdicts = (releases.worded(section, row, release) for release in (old, new))
        return browsing.with_conditions(" -> ".join(verdicts), row)

    text = browsing.scenario_lines(rows, describe)
    others = (row for row in section.bugs if row not in rows)
    if staying := [r.name for r in others if releases.change(section, r, old, new) == "stays"]:
        text += browsing.line(f"but on both releases: {', '.join(staying)}", "red")
    for release in (new, old):
        if shown := [row for row in releases.showing(section, release) if row in rows]:
            return text + browsing.workaround_lines(section, shown, release)
    return text
