"""`quantrepro list`."""

from typing import Annotated

from cyclopts import Parameter
from rich.text import Text

from quantrepro.commands import browsing, options
from quantrepro.commands.display import say
from quantrepro.reports import answers, releases
from quantrepro.reports.findings import Finding, Report, Row
from quantrepro.stacks.spec import parse_release
from quantrepro.trials.verdict import Verdict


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
    alive = sum(bool(finding.alive_on(report.latest)) for finding in report.findings)
    text = Text(f"{len(report.findings)} cases, as recorded. {alive} alive on {report.latest}.\n")
    for finding in report.findings:
        text += browsing.heading(finding) + _summary(finding, report)
    return text


def _summary(finding: Finding, report: Report) -> Text:
    assert finding.module
    latest = f"on {report.latest}: {answers.on_latest(finding, report.latest)}"
    shows = f"{finding.lead.name} shows on: {answers.shows_on(finding.lead, report.releases)}"
    return (
        browsing.line(latest, "red" if finding.alive_on(report.latest) else "")
        + browsing.line(shows)
        + browsing.line(f"scenarios: {', '.join(finding.module.case.scenarios)}", "dim")
    )


def _alive(report: Report, release: str) -> Text:
    alive = [finding for finding in report.findings if releases.showing(finding, release)]
    text = Text(f"{len(alive)} of {len(report.findings)} cases alive on {release}, as recorded.\n")
    for finding in alive:
        text += _showing(finding, report, release)
    hidden = [f.name for f in report.findings if f not in alive and _in_doubt(f, release)]
    if hidden:
        text += Text("\nBlocked, unexplained or not run there, so not known to be absent:\n")
        text += Text().join(map(browsing.line, hidden))
    return text


def _showing(finding: Finding, report: Report, release: str) -> Text:
    def describe(row: Row) -> str:
        verdict = browsing.with_conditions(releases.worded(finding, row, release), row)
        if row.outcome(report.latest) == Verdict.REPRODUCED:
            return f"{verdict}; not fixed"
        return f"{verdict}; first fixed: {answers.first_fixed(row, report.releases)}"

    rows = releases.showing(finding, release)
    cures = browsing.workaround_lines(finding, rows, release)
    return browsing.heading(finding) + browsing.scenario_lines(rows, describe) + cures


def _in_doubt(finding: Finding, release: str) -> bool:
    rows = [row for row in finding.bugs if not (row.scenario and row.scenario.stacks)]
    settled = (Verdict.CLEAN, Verdict.UNSUPPORTED)
    return any(releases.expected(finding, row, release) not in settled for row in rows)
