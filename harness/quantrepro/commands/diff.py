"""`quantrepro diff`."""

from typing import Annotated

from cyclopts import Parameter
from rich.text import Text

from quantrepro.commands import browsing, options
from quantrepro.commands.display import say
from quantrepro.reports import answers, releases
from quantrepro.reports.findings import Finding, Row
from quantrepro.reports.releases import Change
from quantrepro.reports.text import plain
from quantrepro.stacks.spec import parse_release

_SECTIONS: dict[Change, str] = {
    "goes": "Go away",
    "arrives": "Arrive",
    "unknown": "Change, without being known to go or arrive",
}


def command(
    old: Annotated[str, Parameter(name="A", help="The release that you use.")],
    new: Annotated[str, Parameter(name="B", help="The release that you would move to.")],
    /,
    *,
    cases: options.Cases = None,
) -> int:
    old, new = parse_release(old), parse_release(new)
    report, status = browsing.histories(cases)
    changes: dict[Change | None, dict[str, list[Row]]] = {}
    for finding in report.findings:
        for row in finding.bugs:
            change = releases.change(finding, row, old, new)
            changes.setdefault(change, {}).setdefault(finding.name, []).append(row)
    text = Text(f"Known bugs from {old} to {new}, as recorded.\n")
    for change, title in _SECTIONS.items():
        rows = changes.get(change, {})
        if rows or change != "unknown":
            text.append(f"\n{title}: {len(rows) or 'none'}\n", "bold underline")
        for finding in (finding for finding in report.findings if finding.name in rows):
            text += _case(finding, rows[finding.name], old, new)
    staying = [_staying(name, rows, old, new) for name, rows in changes.get("stays", {}).items()]
    say(text.append(f"\nOn both: {plain(', '.join(staying)) or 'none'}"))
    return status


def _staying(name: str, rows: list[Row], old: str, new: str) -> str:
    """A case's name, with the caveats of whichever of its scenarios has the fewest."""

    def caveats(row: Row) -> list[str]:
        unrun = [] if {old, new} <= row.entries.keys() else ["presumably: not run on both"]
        return [*unrun, *answers.conditions(row)]

    fewest = min(map(caveats, rows), key=len)
    return f"{name} ({', '.join(fewest)})" if fewest else name


def _case(finding: Finding, rows: list[Row], old: str, new: str) -> Text:
    def describe(row: Row) -> str:
        verdicts = (releases.worded(finding, row, release) for release in (old, new))
        return browsing.with_conditions(" -> ".join(verdicts), row)

    text = browsing.heading(finding) + browsing.scenario_lines(rows, describe)
    if staying := [
        r.name for r in finding.bugs if releases.change(finding, r, old, new) == "stays"
    ]:
        text += browsing.line(f"but on both releases: {', '.join(staying)}", "red")
    for release in (new, old):
        if shown := [row for row in releases.showing(finding, release) if row in rows]:
            return text + browsing.workaround_lines(finding, shown, release)
    return text
