"""How each case stands on each release that the page lets a reader pick.

It is what `list --ort` and `diff` say, by their own functions. A measured report gives those its
results in place of the histories, so that nothing is said of what it did not run.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from quantrepro.cases.history import Entry, History
from quantrepro.cases.module import CaseModule
from quantrepro.cases.reach import ANY_OPERATOR, reach_of
from quantrepro.core.columns import Column
from quantrepro.guest.case import Case
from quantrepro.judge.verdict import Verdict
from quantrepro.reports import answers, backlog, releases
from quantrepro.reports.contents import NOT_RUN, OTHER_CPU, Report, Row, Section
from quantrepro.stacks.declared import declared


class _Measured(History):
    """A run's verdicts, which presume nothing of any other release."""

    def held_to(self, scenario: str, column: Column | None) -> Entry | None:
        return self.scenarios.get(scenario, {}).get(column) if column else None


def standings(section: Section, report: Report, picks: Sequence[Column]) -> dict[str, Any]:
    """Return a case's distinct standings, and the number of the one that it has on each pick."""
    known = section if report.recorded else _as_measured(section)
    each = [_standing(known, column) for column in picks]
    firsts = [n for n, standing in enumerate(each) if each.index(standing) == n]
    return {
        "standings": [each[n] | _reach_there(section, known, picks[n]) for n in firsts],
        "standingOn": [firsts.index(each.index(standing)) for standing in each],
        "reach": _reach(section, None),
    }


def changes() -> dict[str, list[releases.Change | None]]:
    """Return what each step between two verdicts means, by keys such as `reproduced to clean`.

    Each has two meanings: if the case is gone from the new release, and if it still shows there.
    """
    return {
        f"{a} to {b}": [releases.change_between(a, b, case_shows=shows) for shows in (False, True)]
        for a, b in product([*Verdict, NOT_RUN], repeat=2)
    }


def is_tool(column: Column) -> bool:
    """Whether it is a tool's stack, on which only a few scenarios run. A candidate is none."""
    return column in declared()


def _as_measured(section: Section) -> Section:
    """Return a section whose history is what the run established, and which has every scenario."""
    module = section.module or CaseModule(Path(), Case(url=None, reported_on=None), "", "", {})
    measured = replace(module)
    measured.history = _Measured({row.name: _established(row) for row in section.rows})
    unrun = [
        Row(name, scenario, {}, {}, module.case.bug, section.runtime)
        for name, scenario in module.case.scenarios.items()
        if not (section.row(name) or scenario.opt_in)
    ]
    return Section(section.name, measured, [*section.rows, *unrun])


def _established(row: Row) -> dict[Column, Entry]:
    return {
        column: entry
        for column, entry in row.entries.items()
        if row.outcome(column) != OTHER_CPU and not row.results[column].no_wheel
    }


def _reach(section: Section, release: Column | None) -> dict[str, Any] | None:
    """Return `None` without facts, as for a bug that shows where its history does not have it."""
    reach = reach_of(section.module, release) if section.module else None
    if not (reach and reach.methods):
        return None
    return {
        "methods": sorted(reach.methods),
        "operators": sorted(reach.operators - {ANY_OPERATOR}),
        "anyOperator": ANY_OPERATOR in reach.operators,
    }


def _reach_there(section: Section, known: Section, column: Column) -> dict[str, Any]:
    return {"reach": _reach(section, column)} if releases.showing(known, column) else {}


def _standing(section: Section, column: Column) -> dict[str, Any]:
    showing = releases.showing(section, column)
    return {
        "group": _group(section, column),
        "rows": [
            {
                "name": row.name,
                "verdict": _verdict(section, row, column),
                "words": _words(section, row, column),
                "wasRun": column in row.entries,
                "applies": _applies(row, column),
                **(_shown(section, row, column) if row in showing else {}),
            }
            for row in section.bugs
        ],
    }


def _shown(section: Section, row: Row, column: Column) -> dict[str, Any]:
    return {
        "silent": releases.is_silent(section, row, column),
        "headline": releases.headline(section, row, column),
        "respite": answers.respite(row, column),
        "workarounds": [each.name for each in releases.workarounds(section, [row], column)],
    }


def _group(section: Section, column: Column) -> str | None:
    if releases.showing(section, column):
        return backlog.group_of(section, column)
    verdicts = {_verdict(section, row, column) for row in section.bugs if _applies(row, column)}
    if not verdicts:
        return None
    return "absent" if verdicts <= {Verdict.CLEAN, Verdict.UNSUPPORTED} else "in doubt"


def _applies(row: Row, column: Column) -> bool:
    """Whether a scenario is one that runs there."""
    own_stacks = row.scenario.stacks if row.scenario else ()
    return column in row.entries or (column in own_stacks if own_stacks else not is_tool(column))


def _verdict(section: Section, row: Row, column: Column) -> str:
    return releases.expected(section, row, column) or NOT_RUN


def _words(section: Section, row: Row, column: Column) -> str:
    if column in row.entries and not releases.expected(section, row, column):
        return OTHER_CPU if row.outcome(column) == OTHER_CPU else f"{NOT_RUN}, for want of a wheel"
    return releases.worded(section, row, column)
