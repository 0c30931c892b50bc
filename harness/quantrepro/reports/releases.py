"""What the histories say of one release, and of the step from one to another."""

from enum import IntEnum
from typing import Literal

from quantrepro.core.columns import Column, in_order, is_release
from quantrepro.core.text import first_sentence
from quantrepro.judge.symptoms import IgnoresOption, Symptom, WrongNumbers
from quantrepro.judge.verdict import Verdict
from quantrepro.reports.contents import NOT_RUN, Row, Section

Change = Literal["goes", "partly goes", "arrives", "stays", "unknown"]


class Gravity(IntEnum):
    """The order in which cases are told: what would go unnoticed comes first."""

    SILENT = 0
    LOUD = 1
    LIMIT = 2
    NO_BUG = 3


def expected(section: Section, row: Row, release: Column) -> Verdict | None:
    """Return the recorded verdict or, for a release that was not run, that of the
    span around it.
    """
    return section.module.history.expected(row.name, release) if section.module else None


def worded(section: Section, row: Row, release: Column) -> str:
    verdict = expected(section, row, release)
    if release not in row.entries:
        return f"presumably {verdict} ({NOT_RUN})" if verdict else NOT_RUN
    blocker = row.entries[release].symptom if verdict == Verdict.BLOCKED else None
    return f"blocked by {blocker}" if blocker else str(verdict)


def showing(section: Section, release: Column) -> list[Row]:
    return [row for row in section.bugs if expected(section, row, release) == Verdict.REPRODUCED]


def symptoms_on(section: Section, row: Row, column: Column) -> list[Symptom]:
    """Return the form in which a scenario's symptom shows there, or all its forms if not known."""
    if not (section.module and row.scenario):
        return []
    entry = row.entries.get(column) or section.module.history.held_to(row.name, column)
    named = dict(section.module.symptoms_of(row.scenario))
    return [named[entry.symptom]] if entry and entry.symptom in named else list(named.values())


def is_silent(section: Section, row: Row, column: Column) -> bool:
    """Whether the bug gives a wrong result there, with no error, warning, crash or hang."""
    symptoms = symptoms_on(section, row, column)
    return any(isinstance(symptom, WrongNumbers | IgnoresOption) for symptom in symptoms)


def is_aside(section: Section, row: Row) -> bool:
    """Whether a scenario looks for another symptom than the one that its case is named for."""
    if not (section.module and row.scenario):
        return False
    first = next(iter(section.module.case.scenarios.values()))
    return set(first.symptom.parts()).isdisjoint(row.scenario.symptom.parts())


def meaning(section: Section, row: Row, column: Column) -> str:
    """Return a sentence for the symptom that shows there, if it has words of its own."""
    symptoms = symptoms_on(section, row, column)
    words = (s.description if isinstance(s, WrongNumbers) else s.means for s in symptoms)
    said = next(filter(None, words), "")
    return said and first_sentence(said[0].upper() + said[1:])


def headline(section: Section, row: Row, column: Column) -> str:
    """Return the case's title, unless that tells of another symptom than this scenario's."""
    return (is_aside(section, row) and meaning(section, row, column)) or section.title


def headlines(section: Section, rows: list[Row], column: Column) -> list[str]:
    """Return what these scenarios show there: what is silent first, and then the title."""
    shown = [row for row in showing(section, column) if row in rows]
    shown.sort(key=lambda row: (not is_silent(section, row, column), is_aside(section, row)))
    return list(dict.fromkeys(headline(section, row, column) for row in shown))


def gravity(section: Section, rows: list[Row], *columns: Column) -> Gravity:
    """A bug is silent if one of these scenarios is, on one of these releases that shows it."""
    if not section.lead.is_bug:
        return Gravity.NO_BUG
    if section.limit:
        return Gravity.LIMIT
    shown = ((row, column) for column in columns for row in showing(section, column) if row in rows)
    return Gravity.SILENT if any(is_silent(section, *each) for each in shown) else Gravity.LOUD


def change(section: Section, row: Row, old: Column, new: Column) -> Change | None:
    before, after = expected(section, row, old), expected(section, row, new)
    return change_between(before, after, case_shows=bool(showing(section, new)))


def change_between(before: str | None, after: str | None, *, case_shows: bool) -> Change | None:
    """A bug goes only to `clean`. It arrives from `clean`, or with the feature that has it.

    It only partly goes if its case shows on the new release all the same, in another scenario.
    """
    match before, after:
        case Verdict.REPRODUCED, Verdict.REPRODUCED:
            return "stays"
        case Verdict.REPRODUCED, Verdict.CLEAN:
            return "partly goes" if case_shows else "goes"
        case Verdict.CLEAN | Verdict.UNSUPPORTED, Verdict.REPRODUCED:
            return "arrives"
        case (Verdict.REPRODUCED, _) | (_, Verdict.REPRODUCED):
            return "unknown"
        case Verdict.CLEAN, Verdict.BLOCKED | Verdict.UNEXPLAINED:
            return "unknown"
    return None


def clean_before_return(row: Row, release: Column) -> list[Column]:
    """Return the later releases that are `clean`, though the bug is back after them."""
    if not is_release(release):
        return []
    later = in_order({release, *filter(is_release, row.entries)})
    later = later[later.index(release) + 1 :]
    outcomes = [row.outcome(column) for column in later]
    return [
        column
        for place, column in enumerate(later)
        if outcomes[place] == Verdict.CLEAN and Verdict.REPRODUCED in outcomes[place:]
    ]


def workarounds(section: Section, bugs: list[Row], release: Column) -> list[Row]:
    """Return those that held on a release, for one of these bugs or another with its symptom."""
    symptoms = {row.scenario.symptom for row in bugs if row.scenario}
    cured = [row.name for row in section.bugs if row.scenario and row.scenario.symptom in symptoms]
    return [row for row in section.workarounds if row.cures in cured and section.held(row, release)]
