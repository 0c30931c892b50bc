"""`quantrepro diff`."""

from typing import Annotated, NamedTuple, get_args

from cyclopts import Parameter
from rich.text import Text

from quantrepro.commands import browsing, options
from quantrepro.commands.display import say
from quantrepro.core.columns import Column
from quantrepro.core.text import plain
from quantrepro.reports import answers, releases
from quantrepro.reports.contents import Report, Row, Section
from quantrepro.reports.releases import Change, Gravity
from quantrepro.stacks.spec import parse_release

_SECTIONS: dict[Change, str] = {
    "goes": "Go away",
    "arrives": "Arrive",
    "unknown": "Change, without being known to go or arrive",
}


class _Changed(NamedTuple):
    """Those scenarios of a case that change alike."""

    section: Section
    rows: list[Row]
    gravity: Gravity


def command(
    a: Annotated[str, Parameter(name="A", help="The release that you use.")],
    b: Annotated[str, Parameter(name="B", help="The release that you would move to.")],
    /,
    *,
    cases: options.Cases = None,
) -> int:
    old, new = parse_release(a), parse_release(b)
    report, status = browsing.histories(cases)
    changes = _changes(report, old, new)
    text = Text(f"Known bugs from {old} to {new}, as recorded.\n") + _silent_count(changes)
    for change, title in _SECTIONS.items():
        if changes[change] or change != "unknown":
            text += browsing.group_heading(title, len(changes[change]))
        for section, rows, gravity in changes[change]:
            text += browsing.heading(section, gravity) + _case(section, rows, old, new)
    staying = [_staying(each.section.name, each.rows, old, new) for each in changes["stays"]]
    say(text.append(f"\nOn both: {plain(', '.join(staying)) or 'none'}"))
    return status


def _changes(report: Report, old: Column, new: Column) -> dict[Change, list[_Changed]]:
    changes: dict[Change, list[_Changed]] = {change: [] for change in get_args(Change)}
    for change, found in changes.items():
        for section in report.sections:
            if rows := [r for r in section.bugs if releases.change(section, r, old, new) == change]:
                found.append(_Changed(section, rows, releases.gravity(section, rows, old, new)))
        found.sort(key=lambda each: each.gravity)
    return changes


def _silent_count(changes: dict[Change, list[_Changed]]) -> Text:
    silent = {c: sum(e.gravity == Gravity.SILENT for e in found) for c, found in changes.items()}
    return Text(
        "Silent bugs, which give a wrong result and no error, come first. "
        f"Going: {silent['goes']}. Arriving: {silent['arrives']}. Staying: {silent['stays']}.\n"
    )


def _staying(name: str, rows: list[Row], old: Column, new: Column) -> str:
    """Return a case's name, with the caveats of whichever of its scenarios has the fewest."""

    def caveats(row: Row) -> list[str]:
        unrun = [] if {old, new} <= row.entries.keys() else ["presumably: not run on both"]
        return [*unrun, *answers.conditions(row)]

    fewest = min(map(caveats, rows), key=len)
    return f"{name} ({', '.join(fewest)})" if fewest else name


def _case(section: Section, rows: list[Row], old: Column, new: Column) -> Text:
    def describe(row: Row) -> str:
        verdicts = (releases.worded(section, row, release) for release in (old, new))
        return browsing.with_conditions(" -> ".join(verdicts), row)

    text = browsing.scenario_lines(rows, describe)
    if staying := [
        r.name for r in section.bugs if releases.change(section, r, old, new) == "stays"
    ]:
        text += browsing.line(f"but on both releases: {', '.join(staying)}", "red")
    for release in (new, old):
        if shown := [row for row in releases.showing(section, release) if row in rows]:
            return text + browsing.workaround_lines(section, shown, release)
    return text
