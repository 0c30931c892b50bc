"""What the histories say of one release, and of the step from one to another."""

from typing import Literal

from quantrepro.reports.findings import NOT_RUN, Finding, Row
from quantrepro.trials.verdict import Verdict

Change = Literal["goes", "arrives", "stays", "unknown"]


def expected(finding: Finding, row: Row, release: str) -> Verdict | None:
    """The recorded verdict or, for a release that was not run, that of the span around it."""
    return finding.module.history.expected(row.name, release) if finding.module else None


def worded(finding: Finding, row: Row, release: str) -> str:
    verdict = expected(finding, row, release)
    if release not in row.entries:
        return f"presumably {verdict} ({NOT_RUN})" if verdict else NOT_RUN
    blocker = row.entries[release].symptom if verdict == Verdict.BLOCKED else None
    return f"blocked by {blocker}" if blocker else str(verdict)


def showing(finding: Finding, release: str) -> list[Row]:
    return [row for row in finding.bugs if expected(finding, row, release) == Verdict.REPRODUCED]


def change(finding: Finding, row: Row, old: str, new: str) -> Change | None:
    """A bug goes only to `clean`. It arrives from `clean`, or with the feature that has it."""
    match expected(finding, row, old), expected(finding, row, new):
        case Verdict.REPRODUCED, Verdict.REPRODUCED:
            return "stays"
        case Verdict.REPRODUCED, Verdict.CLEAN:
            return "goes"
        case Verdict.CLEAN | Verdict.UNSUPPORTED, Verdict.REPRODUCED:
            return "arrives"
        case (Verdict.REPRODUCED, _) | (_, Verdict.REPRODUCED):
            return "unknown"
        case Verdict.CLEAN, Verdict.BLOCKED | Verdict.UNEXPLAINED:
            return "unknown"
    return None


def workarounds(finding: Finding, bugs: list[Row], release: str) -> list[Row]:
    """Those that were run on a release, and held, against one of these bugs while it showed."""
    symptoms = {row.scenario.symptom for row in bugs if row.scenario}
    cured = [
        r.name for r in showing(finding, release) if r.scenario and r.scenario.symptom in symptoms
    ]
    return [
        row
        for row in finding.workarounds
        if row.cures in cured and row.outcome(release) == Verdict.CLEAN
    ]
