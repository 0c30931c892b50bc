"""What verdicts establish, in words. Nothing is said of a release that was not run."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from quantrepro.cases.module import CaseModule
from quantrepro.core.columns import Column, find_fix, in_order, is_release, spans
from quantrepro.core.text import counted
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.verdict import Verdict
from quantrepro.known.advice import conditions_of, spans_in_words
from quantrepro.reports.contents import OTHER_CPU, Report, Row, Section
from quantrepro.reports.releases import clean_before_return
from quantrepro.stacks.runtimes import after_runtime
from quantrepro.trials.result import falls_short

_STATUSES_IN_WORDS = {
    "differs": "not as recorded",
    "no answer": "without an answer",
    "repaired": "repaired",
}


def places(columns: Collection[Column], runtime: str = CPU.name) -> list[str]:
    """Return spans of releases, and then every other stack: `1.8.0 to 1.9.0`, `lpot-1.5.1`."""
    others = (column for column in in_order(columns) if not is_release(column))
    return [*spans_in_words(frozenset(filter(is_release, columns)), runtime), *others]


def listed(columns: Collection[Column], runtime: str = CPU.name) -> str:
    return ", ".join(places(columns, runtime))


def timeline(row: Row, releases: Sequence[Column]) -> list[tuple[str, str]]:
    """Return every span of a scenario. One that is blocked says by what."""
    outcomes = {
        column: f"blocked by {entry.symptom}"
        if entry.verdict == Verdict.BLOCKED and entry.symptom
        else row.outcome(column)
        for column, entry in row.entries.items()
    }
    return spans(outcomes, releases)


def shows_on(row: Row, releases: Sequence[Column]) -> str:
    outcomes = row.outcomes
    shown = [span for outcome, span in spans(outcomes, releases) if outcome == Verdict.REPRODUCED]
    if not shown:
        return f"none of the {len(outcomes)} run" if outcomes else "nothing is recorded"
    return ", ".join([*shown, *conditions(row)])


def conditions(row: Row) -> list[str]:
    return conditions_of(row.scenario) if row.scenario else []


def first_fixed(row: Row, releases: Sequence[Column]) -> str:
    """Return the fix in words, naming a release only if the one just before it reproduces."""
    why = _why_no_fix_is_known(row, releases)
    return f"unknown: {why}" if why else _known_fix(row, releases)


def fix_sentence(row: Row, releases: Sequence[Column]) -> str:
    if why := _why_no_fix_is_known(row, releases):
        return f"No fix is known: {why}."
    if row.outcome(releases[-1]) == Verdict.REPRODUCED:
        return f"{_known_fix(row, releases).capitalize()}."
    return f"First fixed: {_known_fix(row, releases)}."


def _why_no_fix_is_known(row: Row, releases: Sequence[Column]) -> str:
    if not any(map(is_release, row.entries)):
        return "not run on a release"
    fix = find_fix(row.outcomes, releases)
    is_open = fix and fix.later and not fix.clean
    return f"later releases are {_outcomes(row, fix.later)}" if fix and is_open else ""


def _known_fix(row: Row, releases: Sequence[Column]) -> str:
    if not (fix := find_fix(row.outcomes, releases)):
        return "not seen on the releases run"
    if not fix.later:
        return "not fixed" if row.is_bug else "no bug, so nothing to fix"
    if not fix.release:
        between = _outcomes(row, fix.later[: fix.later.index(fix.clean[0])])
        return f"after {fix.last_shown} and by {fix.clean[0]}; in between: {between}"
    if unrun := sum(release not in row.entries for release in fix.later):
        return f"{fix.release} (later releases not run: {unrun})"
    latest = fix.later[-1]
    return fix.release if fix.is_fixed else f"{fix.release} ({row.outcome(latest)} on {latest})"


def respite(row: Row, release: Column) -> str:
    """Return a clause on the later releases that are clean before the bug is back, if any is."""
    clean = clean_before_return(row, release)
    return f"clean on {listed(clean, row.runtime)}, and then back" if clean else ""


def case_fixed(section: Section, releases: Sequence[Column]) -> str:
    """Return the leading scenario's fix.

    Where that is open, another with its symptom may settle it.
    """
    lead = section.lead
    answer = first_fixed(lead, releases)
    fixes = {r.name: f.release for r in section.rows if (f := find_fix(r.outcomes, releases))}
    if not lead.scenario or fixes.get(lead.name) or section.alive_on(releases[-1]):
        return answer
    alike = [r for r in section.bugs if r.scenario and r.scenario.symptom is lead.scenario.symptom]
    others = [f"{row.name}: {fix}" for row in alike if (fix := fixes.get(row.name))]
    return f"{answer} ({'; '.join(others)})" if others else answer


def on_latest(section: Section, latest: Column) -> str:
    """Return the leading scenario's verdict, and what the others add to it."""
    lead = section.lead
    verdict = lead.outcome(latest)
    others = [row.name for row in section.alive_on(latest)]
    if others and verdict != Verdict.REPRODUCED:
        return f"{verdict}, but reproduced by {', '.join(others)}"
    if verdict == Verdict.REPRODUCED:
        return ", ".join([verdict, *conditions(lead)])
    gone = [r.name for r in section.bugs if r.reproduced_on() and r.outcome(latest) == "clean"]
    return f"{verdict} ({', '.join(gone)}: clean)" if gone and verdict != "clean" else verdict


def held(section: Section, workaround: Row, releases: Sequence[Column]) -> str:
    """Return how a workaround fared where its bug reproduces.

    Where that is `clean`, it proves nothing.
    """
    cured = section.row(workaround.cures) or Row("", None, {})
    outcomes = {
        column: "held"
        if section.held(workaround, column)
        else _fared(cured.outcome(column), workaround.outcome(column))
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
    """For a workaround that did not hold."""
    if bug == Verdict.REPRODUCED:
        return "did not help" if workaround == Verdict.REPRODUCED else workaround
    return "avoided what blocks it" if (bug, workaround) == ("blocked", "clean") else ""


def reported_on(module: CaseModule) -> str | None:
    """Return the release or the stack, after its runtime unless that is the CPU."""
    release, runtime = module.case.reported_on, module.case.runtimes[0]
    return release and after_runtime(runtime, release)


def origin(report: Report) -> str:
    """Where a report's verdicts come from."""
    on = f" on {report.runtime}" * (report.runtime != CPU.name)
    if report.recorded:
        count = sum(len(row.entries) for section in report.sections for row in section.rows)
        said = f"This shows recorded results{on}: {count:,} verdicts from the histories."
        return f"{said} Nothing was run."
    statuses = Counter[str](result.status for result in report.results)
    wrong = [
        f"{statuses[status]:,} {words}"
        for status, words in _STATUSES_IN_WORDS.items()
        if statuses[status]
    ]
    trials = counted(len(report.results), "trial")
    partial = report.missing or (report.results and falls_short(report.results))
    rest = "as recorded, of an incomplete run" if partial else "all as recorded"
    return f"This shows measured results{on}: {trials}, {' and '.join(wrong) or rest}."


def cpus(rows: Iterable[Row]) -> list[str]:
    return sorted(map(str, {r.cpu for row in rows for r in row.results.values() if r.cpu}))


def _outcomes(row: Row, columns: Sequence[Column]) -> str:
    found = dict.fromkeys(map(row.outcome, columns))
    return " or ".join("run on another kind of CPU" if o == OTHER_CPU else o for o in found)
