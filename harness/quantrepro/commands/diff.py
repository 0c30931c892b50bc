"""`quantrepro diff`."""

from typing import Annotated

from cyclopts import Parameter
from rich.text import Text

from quantrepro.commands import browsing, options
from quantrepro.commands.display import say
from quantrepro.core.columns import Column
from quantrepro.core.text import plain
from quantrepro.reports import answers, releases
from quantrepro.reports.contents import Row, Section
from quantrepro.reports.releases import Change
from quantrepro.stacks.spec import parse_release

_SECTIONS: dict[Change, str] = {
    "goes": "Go away",
    "arrives": "Arrive",
    "unknown": "Change, without being known to go or arrive",
}


def command(
    a: Annotated[str, Parameter(name="A", help="The release that you use.")],
    b: Annotated[str, Parameter(name="B", help="The release that you would move to.")],
    /,
    *,
    cases: options.Cases = None,
) -> int:
    old, new = parse_release(a), parse_release(b)
    report, status = browsing.histories(cases)
    changes: dict[Change | None, dict[str, list[Row]]] = {}
    for section in report.sections:
        for row in section.bugs:
            change = releases.change(section, row, old, new)
            changes.setdefault(change, {}).setdefault(section.name, []).append(row)
    text = Text(f"Known bugs from {old} to {new}, as recorded.\n")
    for change, title in _SECTIONS.items():
        rows = changes.get(change, {})
        if rows or change != "unknown":
            text.append(f"\n{title}: {len(rows) or 'none'}\n", "bold underline")
        for section in (section for section in report.sections if section.name in rows):
            text += _case(section, rows[section.name], old, new)
    staying = [_staying(name, rows, old, new) for name, rows in changes.get("stays", {}).items()]
    say(text.append(f"\nOn both: {plain(', '.join(staying)) or 'none'}"))
    return status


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

    text = browsing.heading(section) + browsing.scenario_lines(rows, describe)
    if staying := [
        r.name for r in section.bugs if releases.change(section, r, old, new) == "stays"
    ]:
        text += browsing.line(f"but on both releases: {', '.join(staying)}", "red")
    for release in (new, old):
        if shown := [row for row in releases.showing(section, release) if row in rows]:
            return text + browsing.workaround_lines(section, shown, release)
    return text
