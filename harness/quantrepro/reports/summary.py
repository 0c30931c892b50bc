"""One plain line for each case: what happens, where, and what to do.

A measured report's lines say nothing of a release that was not run.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from quantrepro.core import text
from quantrepro.core.columns import Column, Fix, find_fix, in_order, is_release
from quantrepro.core.text import first_sentence, lowered, one_line
from quantrepro.judge.verdict import Verdict
from quantrepro.known.advice import IN_BRIEF, Advice, action_of
from quantrepro.reports import answers, releases
from quantrepro.reports.answers import listed
from quantrepro.reports.contents import Report, Row, Section, recorded_section

_OUTCOMES_IN_WORDS: dict[str, str] = {
    Verdict.CLEAN: "not seen",
    Verdict.BLOCKED: "hidden by another bug",
    Verdict.UNSUPPORTED: "not possible",
    Verdict.UNEXPLAINED: "an unknown failure",
}


class Line(NamedTuple):
    section: Section
    text: str
    """It does not repeat the case's name. Backticks mark code."""


def lines(report: Report) -> list[Line]:
    """Return the bugs that were seen first, the silent ones leading, and then the other cases."""
    return [Line(s, _text(s, report)) for s in sorted(report.sections, key=_rank)]


def _rank(section: Section) -> tuple[bool, ...]:
    shown = [(row, row.reproduced_on()[-1]) for row in section.bugs if row.reproduced_on()]
    silent = any(releases.is_silent(section, row, column) for row, column in shown)
    return not shown, not section.lead.is_bug, not silent


def _text(section: Section, report: Report) -> str:
    own, others = _split(section)
    said = [first_sentence(section.title), _where(section, own, report)]
    said.append(_what_to_do(section, own, report) if _shown_on(own) else "")
    # A case may have a second defect, which outlives the first.
    newest = next(iter(_newest_first(section.bugs)), None)
    if newest and newest not in _shown_on(own):
        alive = [row for row in others if row.outcome(newest) == Verdict.REPRODUCED]
        row = min(alive, key=lambda row: not _held(section, [row], newest))
        meaning = releases.meaning(section, row, newest) or f"the failure of `{row.name}`"
        said.append(f"Also seen on {newest}: {lowered(meaning)}.")
        said.append(_workaround(section, [row]))
    return one_line(" ".join(filter(None, [*said, _unanswered(section)])), 1000)


def _split(section: Section) -> tuple[list[Row], list[Row]]:
    """Return the scenarios that have the symptom of the case's first, and the others."""
    if not section.module:
        return section.bugs, []
    first = next(iter(section.module.case.scenarios.values()))
    own = [row for row in section.bugs if row.scenario and row.scenario.symptom is first.symptom]
    return own, [row for row in section.bugs if row not in own]


def _on_record(section: Section) -> list[Row]:
    return _split(recorded_section(section.module))[0] if section.module else []


def _shown_on(rows: Sequence[Row]) -> list[Column]:
    return in_order({column for row in rows for column in row.reproduced_on()})


def _newest_first(rows: Sequence[Row]) -> list[Column]:
    """Return the releases that show one of them, and then the other stacks."""
    return sorted(_shown_on(rows), key=is_release)[::-1]


def _where(section: Section, own: Sequence[Row], report: Report) -> str:
    if not (shown := _shown_on(own)):
        return _not_seen(own)
    needs = min((answers.conditions(row) for row in own if row.reproduced_on()), key=len)
    places = answers.places(shown, section.runtime)
    seen = f"Seen on {text.listed(places, most=len(places))}"
    seen += f" ({', '.join(needs)})" if needs else ""
    later = _fix([row.outcomes for row in own], report.releases)
    but = f", and not on {listed(later.clean, section.runtime)}" if later and later.clean else ""
    if not section.lead.is_bug:
        return f"{seen}{but}. It is no bug."
    if fix := _fixed_in(section, own, report):
        ort = "" if all(map(is_release, shown)) else "ORT "  # and not in the tool
        return f"{seen}, and fixed in {ort}{fix}{_stopped_from(fix, own)}."
    return f"{seen}, and not fixed." if report.latest in shown else f"{seen}{but}."


def _fixed_in(section: Section, own: Sequence[Row], report: Report) -> Column | None:
    """Return the release with the fix, if the history bears it out on those that were not run."""
    outcomes = {row.name: row.outcomes for row in _on_record(section)}
    outcomes |= {row.name: outcomes.get(row.name, {}) | row.outcomes for row in own}
    seen = _fix([row.outcomes for row in own], report.releases)
    known = _fix(outcomes.values(), report.releases)
    agree = seen and known and known.is_fixed and seen.release == known.release
    return seen.release if seen and agree else None


def _fix(scenarios: Iterable[Mapping[Column, str]], known: Sequence[Column]) -> Fix | None:
    # A scenario that never shows the bug says nothing of its fix.
    telling = [each for each in scenarios if Verdict.REPRODUCED in each.values()]
    merged: dict[Column, str] = {
        column: verdict
        for verdict in (Verdict.CLEAN, Verdict.REPRODUCED)
        for each in telling
        for column in each
        if each[column] == verdict
    }
    return find_fix(merged, known)


def _stopped_from(fix: Column, rows: Sequence[Row]) -> str:
    """Warn that upgrading to the fix is not enough, where a scenario is blocked on it."""
    stopped = [row for row in rows if row.outcome(fix) == Verdict.BLOCKED]
    blocked = {c for row in stopped for c in row.entries if row.outcome(c) == Verdict.BLOCKED}
    if not (last := in_order(filter(is_release, blocked))[-1:]):
        return ""
    return f", though another error can follow {'there' if last == [fix] else f'up to {last[0]}'}"


def _not_seen(own: Sequence[Row]) -> str:
    answered: dict[str, set[Column]] = {}
    for row in own:
        for column, outcome in row.outcomes.items():
            result = row.results.get(column)
            if outcome != Verdict.ERROR and not (result and result.no_wheel):
                words = _OUTCOMES_IN_WORDS.get(outcome, outcome)
                is_idle = outcome == Verdict.UNSUPPORTED and row.entries[column].fell_back
                answered.setdefault("left to the CPU" if is_idle else words, set()).add(column)
    said = "; ".join(f"{words} on {listed(on, own[0].runtime)}" for words, on in answered.items())
    said = said or "that was not tried"
    return f"{said[0].upper()}{said[1:]}."


def _what_to_do(section: Section, own: Sequence[Row], report: Report) -> str:
    if workaround := _workaround(section, own):
        return workaround
    newest = _newest_first(own)[0]
    row = next(row for row in own if row.outcome(newest) == Verdict.REPRODUCED)
    means = [symptom.means for symptom in releases.symptoms_on(section, row, newest)]
    if is_release(newest) and (fix := _fixed_in(section, own, report)):
        step = f"Upgrade to {fix} or later."
    else:
        step = f"No workaround {'is on record' if report.recorded else 'held in this run'}."
    return f"{first_sentence(means[0])} {step}" if any(means[:1]) else step


def _workaround(section: Section, bugs: Sequence[Row]) -> str:
    """Return the first workaround that held, on the newest release where any did."""
    for column in _newest_first(bugs):
        for cure in (row.scenario for row in _held(section, bugs, column) if row.scenario):
            where = f" Its code is in the report, as `{cure.name}`." if cure.code else ""
            return Advice(action_of(cure), held_on=column).worded(IN_BRIEF).sentence + where
    return ""


def _held(section: Section, bugs: Sequence[Row], column: Column) -> list[Row]:
    names = [bug.name for bug in bugs]
    return [row for row in section.workarounds if row.cures in names and section.held(row, column)]


def _unanswered(section: Section) -> str:
    results = [result for row in section.rows for result in row.results.values()]
    unrun = {r.column for r in results if r.status == "no answer"}
    differing = {r.column for r in results if r.status == "differs"}
    said = [f"No answer on {listed(unrun, section.runtime)}."] if unrun else []
    said += [f"Not as recorded on {listed(differing, section.runtime)}."] if differing else []
    return " ".join(said)
