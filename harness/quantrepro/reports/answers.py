"""What verdicts establish, in words. Nothing is said of a release that was not run."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from quantrepro.cases.history import in_order, is_release
from quantrepro.reports.findings import OTHER_CPU, Finding, Report, Row
from quantrepro.trials.verdict import Verdict


def spans(outcomes: Mapping[str, str], releases: Sequence[str]) -> list[tuple[str, str]]:
    """Neighbouring columns with one outcome, as that outcome and `1.8.0–1.11.0 (2 of 5 run)`."""
    groups = groupby(in_order(outcomes), lambda c: (outcomes[c], is_release(c) or c))
    return [(outcome, _span(list(columns), releases)) for (outcome, _), columns in groups]


def timeline(row: Row, releases: Sequence[str]) -> list[tuple[str, str]]:
    """Every span of a scenario. One that is blocked says by what."""
    outcomes = {
        column: f"blocked by {entry.symptom}"
        if entry.verdict == Verdict.BLOCKED and entry.symptom
        else row.outcome(column)
        for column, entry in row.entries.items()
    }
    return spans(outcomes, releases)


def shows_on(row: Row, releases: Sequence[str]) -> str:
    outcomes = {column: row.outcome(column) for column in row.entries}
    shown = [span for outcome, span in spans(outcomes, releases) if outcome == Verdict.REPRODUCED]
    if not shown:
        return f"none of the {len(outcomes)} run" if outcomes else "nothing is recorded"
    return ", ".join([*shown, *conditions(row)])


def conditions(row: Row) -> list[str]:
    """What a scenario's verdicts depend on, besides the release."""
    if not row.scenario:
        return []
    cpu = [f"{'with' if has else 'without'} {name}" for name, has in row.scenario.cpu.items()]
    beside = [
        f"beside {name} {version}" if version else f"without {name}"
        for name, version in row.scenario.dependencies.items()
    ]
    return [*beside, f"only on a CPU {' and '.join(cpu)}"] if cpu else beside


def first_fixed(row: Row, releases: Sequence[str]) -> str:
    """A release is named only if it is `clean` and the one just before it reproduces."""
    shown = list(filter(is_release, row.reproduced_on()))
    if not shown:
        ran = any(map(is_release, row.entries))
        return "not seen on the releases run" if ran else "unknown: not run on a release"
    later = releases[releases.index(shown[-1]) + 1 :]
    if not later:
        return "not fixed"
    clean = next((n for n, r in enumerate(later) if row.outcome(r) == Verdict.CLEAN), None)
    if clean is None:
        return f"unknown: later releases are {_outcomes(row, later)}"
    if clean > 0:
        between = _outcomes(row, later[:clean])
        return f"after {shown[-1]} and by {later[clean]}; in between: {between}"
    unrun = sum(release not in row.entries for release in later)
    return later[0] + (f" ({unrun} later not run)" if unrun else "")


def case_fixed(finding: Finding, releases: Sequence[str]) -> str:
    """The leading scenario's fix. Where that is open, another with its symptom may settle it."""
    lead = finding.lead
    answer = first_fixed(lead, releases)
    if not lead.scenario or _fix(lead, releases) or finding.alive_on(releases[-1]):
        return answer
    alike = [r for r in finding.bugs if r.scenario and r.scenario.symptom is lead.scenario.symptom]
    others = [f"{row.name}: {fix}" for row in alike if (fix := _fix(row, releases))]
    return f"{answer} ({'; '.join(others)})" if others else answer


def _fix(row: Row, releases: Sequence[str]) -> str | None:
    shown = list(filter(is_release, row.reproduced_on()))
    following = releases[releases.index(shown[-1]) + 1 :][:1] if shown else []
    return next((release for release in following if row.outcome(release) == Verdict.CLEAN), None)


def on_latest(finding: Finding, latest: str) -> str:
    """The leading scenario's verdict, and what the others add to it."""
    lead = finding.lead
    verdict = lead.outcome(latest)
    others = [row.name for row in finding.alive_on(latest)]
    if others and verdict != Verdict.REPRODUCED:
        return f"{verdict}, but reproduced by {', '.join(others)}"
    if verdict == Verdict.REPRODUCED:
        return ", ".join([verdict, *conditions(lead)])
    gone = [r.name for r in finding.bugs if r.reproduced_on() and r.outcome(latest) == "clean"]
    return f"{verdict} ({', '.join(gone)}: clean)" if gone and verdict != "clean" else verdict


def held(finding: Finding, workaround: Row, releases: Sequence[str]) -> str:
    """How a workaround fared where its bug reproduces. Where that is `clean`, it proves nothing."""
    cured = finding.row(workaround.cures) or Row("", None, {})
    outcomes = {
        column: _fared(cured.outcome(column), workaround.outcome(column))
        for column in cured.entries
        if column in workaround.entries or cured.outcome(column) != Verdict.REPRODUCED
    }
    found: dict[str, list[str]] = {}
    for outcome, span in spans(outcomes, releases):
        if outcome:
            found.setdefault(outcome, []).append(span)
    order = sorted(found, key=lambda word: word != "held")
    said = "; ".join(f"{word} on {', '.join(found[word])}" for word in order)
    return said or f"not run where {workaround.cures or 'its bug'} was seen to reproduce"


def _fared(bug: str, workaround: str) -> str:
    if bug == Verdict.REPRODUCED:
        return {"clean": "held", "reproduced": "did not help"}.get(workaround, workaround)
    return "avoided what blocks it" if (bug, workaround) == ("blocked", "clean") else ""


def origin(report: Report) -> str:
    """Where a report's verdicts come from."""
    if report.recorded:
        count = sum(len(row.entries) for finding in report.findings for row in finding.rows)
        return (
            f"This shows recorded results: {count:,} verdicts from the histories. Nothing was run."
        )
    statuses = Counter[str](result.status for result in report.results)
    wrong = [
        f"{statuses[status]:,} {words}"
        for status, words in (("differs", "not as recorded"), ("no answer", "without an answer"))
        if statuses[status]
    ]
    count = len(report.results)
    trials = f"{count:,} trial{'' if count == 1 else 's'}"
    rest = "as recorded, of an incomplete run" if report.missing else "all as recorded"
    return f"This shows measured results: {trials}, {' and '.join(wrong) or rest}."


def cpus(rows: Iterable[Row]) -> list[str]:
    return sorted(map(str, {r.cpu for row in rows for r in row.results.values() if r.cpu}))


def _span(columns: list[str], releases: Sequence[str]) -> str:
    first, last = columns[0], columns[-1]
    if first == last:
        return first
    width = releases.index(last) - releases.index(first) + 1
    return f"{first}–{last}" + (f" ({len(columns)} of {width} run)" if len(columns) < width else "")


def _outcomes(row: Row, columns: Sequence[str]) -> str:
    found = dict.fromkeys(map(row.outcome, columns))
    return " or ".join("run on another kind of CPU" if o == OTHER_CPU else o for o in found)
