"""`quantrepro list`."""

from typing import Annotated

from cyclopts import Parameter
from rich.text import Text

from quantrepro.commands import browsing, options
from quantrepro.commands.display import say
from quantrepro.core.columns import Column
from quantrepro.judge.verdict import Verdict
from quantrepro.reports import answers, releases
from quantrepro.reports.contents import Report, Row, Section
from quantrepro.reports.releases import Gravity
from quantrepro.stacks.spec import parse_release

_GROUPS = {
    Gravity.SILENT: "Silent bugs, which give a wrong result and no error",
    Gravity.LOUD: "Bugs with an error, a warning, a crash or a hang",
    Gravity.NO_BUG: "No bug, but a misuse, a limit or a change",
}


def command(
    *,
    ort: Annotated[str | None, Parameter(help="List only what is alive on this release.")] = None,
    cases: options.Cases = None,
) -> int:
    release = None if ort is None else parse_release(ort)
    report, status = browsing.histories(cases)
    text = _alive(report, release) if release else _all(report)
    text.rstrip()
    say(text)
    return status


def _all(report: Report) -> Text:
    alive = sum(bool(section.alive_on(report.latest)) for section in report.sections)
    text = Text(f"{len(report.sections)} cases, as recorded. {alive} alive on {report.latest}.\n")
    if others := sum(not section.lead.is_bug for section in report.sections):
        text += Text(f"{others} of the cases are no bug, but a misuse, a limit or a change.\n")
    for section in report.sections:
        text += browsing.heading(section) + _summary(section, report)
    return text


def _summary(section: Section, report: Report) -> Text:
    assert section.module
    latest = f"on {report.latest}: {answers.on_latest(section, report.latest)}"
    shows = f"{section.lead.name} shows on: {answers.shows_on(section.lead, report.releases)}"
    return (
        browsing.line(latest, "red" if section.alive_on(report.latest) else "")
        + browsing.line(shows)
        + browsing.line(f"scenarios: {', '.join(section.module.case.scenarios)}", "dim")
    )


def _alive(report: Report, release: Column) -> Text:
    alive = [section for section in report.sections if releases.showing(section, release)]
    groups = {
        gravity: [s for s in alive if releases.gravity(s, s.bugs, release) == gravity]
        for gravity in Gravity
    }
    silent, loud, others = map(len, groups.values())
    text = Text(
        f"{len(alive)} of {len(report.sections)} cases alive on {release}, as recorded. "
        f"Bugs: {silent + loud}, of which {silent} silent. No bug: {others}.\n"
    )
    for gravity, sections in groups.items():
        if sections:
            text += browsing.group_heading(_GROUPS[gravity], len(sections))
        for section in sections:
            text += browsing.heading(section, gravity) + _showing(section, report, release)
    hidden = [f.name for f in report.sections if f not in alive and _in_doubt(f, release)]
    if hidden:
        text += Text("\nBlocked, unexplained or not run there, so not known to be absent:\n")
        text += Text().join(map(browsing.line, hidden))
    return text


def _showing(section: Section, report: Report, release: Column) -> Text:
    def describe(row: Row) -> str:
        verdict = browsing.with_conditions(releases.worded(section, row, release), row)
        if row.outcome(report.latest) == Verdict.REPRODUCED:
            return f"{verdict}; {'not fixed' if row.is_bug else 'no bug'}"
        return f"{verdict}; first fixed: {answers.first_fixed(row, report.releases)}"

    rows = releases.showing(section, release)
    cures = browsing.workaround_lines(section, rows, release)
    return browsing.scenario_lines(rows, describe) + cures


def _in_doubt(section: Section, release: Column) -> bool:
    rows = [row for row in section.bugs if not (row.scenario and row.scenario.stacks)]
    settled = (Verdict.CLEAN, Verdict.UNSUPPORTED)
    return any(releases.expected(section, row, release) not in settled for row in rows)
