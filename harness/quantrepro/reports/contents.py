"""Verdicts by case, scenario and release, from results or histories: what every report draws."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from quantrepro.cases.history import Entry
from quantrepro.cases.module import CaseModule
from quantrepro.core.columns import Column, held_on, in_order, is_release
from quantrepro.core.shell import command_line
from quantrepro.guest.case import Scenario
from quantrepro.judge.verdict import Verdict
from quantrepro.reports.merging import missing_shards, one_per_trial
from quantrepro.stacks.declared import releases
from quantrepro.trials.result import Result

NOT_RUN = "not run"
OTHER_CPU = "clean on another kind of CPU"


@dataclass
class Row:
    """One scenario. `scenario` is `None` where results name one that is not at hand."""

    name: str
    scenario: Scenario | None
    entries: Mapping[Column, Entry]
    results: Mapping[Column, Result] = field(default_factory=dict)
    is_bug: bool = True
    """`False` where its case is a misuse, a limit or an intended change."""

    @property
    def cures(self) -> str | None:
        return self.scenario.cures if self.scenario else None

    @property
    def is_workaround(self) -> bool:
        return self.name.startswith("workaround_")

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.scenario.body.__doc__ or "") if self.scenario else ""

    def outcome(self, column: Column) -> str:
        """Return the verdict, unless there is none, or it is `clean` where the bug
        could not show.
        """
        if column not in self.entries:
            return NOT_RUN
        verdict, result = self.entries[column].verdict, self.results.get(column)
        if verdict == Verdict.CLEAN and self.scenario and result and result.cpu:
            return verdict if result.cpu.fits(self.scenario.cpu) else OTHER_CPU
        return verdict

    @property
    def outcomes(self) -> dict[Column, str]:
        return {column: self.outcome(column) for column in self.entries}

    def reproduced_on(self) -> list[Column]:
        return in_order(c for c, e in self.entries.items() if e.verdict == Verdict.REPRODUCED)


@dataclass
class Section:
    """One case's rows. `module` is `None` where results name one that is not at hand."""

    name: str
    module: CaseModule | None
    rows: list[Row]

    @property
    def title(self) -> str:
        return self.module.title if self.module else "This case's module was not found."

    @property
    def limit(self) -> str | None:
        """`design` or `hardware`, if the harm is real but no bug."""
        return self.module.case.limit if self.module else None

    @property
    def bugs(self) -> list[Row]:
        return [row for row in self.rows if not row.is_workaround]

    @property
    def workarounds(self) -> list[Row]:
        return [row for row in self.rows if row.is_workaround]

    @property
    def lead(self) -> Row:
        """The scenario that speaks for the case in a summary: the first that has verdicts."""
        return (self.bugs or self.rows)[0]

    def row(self, name: str | None) -> Row | None:
        return next((row for row in self.rows if row.name == name), None)

    def alive_on(self, column: Column) -> list[Row]:
        return [row for row in self.bugs if row.outcome(column) == Verdict.REPRODUCED]

    def held(self, workaround: Row, column: Column) -> bool:
        bug = self.row(workaround.cures) or Row("", None, {})
        return bool(held_on({column: bug.outcome(column)}, {column: workaround.outcome(column)}))

    def command(self, verb: str, row: Row | None = None) -> str:
        target = self.module.target if self.module else self.name
        return command_line(["quantrepro", verb, f"{target}::{row.name}" if row else target])


@dataclass
class Report:
    sections: list[Section]
    releases: Sequence[Column]
    """Every release that exists, run or not, oldest first."""
    recorded: bool
    """Whether it is drawn from histories, and not from a run's results."""
    results: Sequence[Result] = ()
    missing: Sequence[str] = ()
    """A sentence for each part of the run that has no results."""

    @property
    def latest(self) -> Column:
        return self.releases[-1]


def measured(cases: Iterable[CaseModule], results: Sequence[Result]) -> Report:
    modules = {module.name: module for module in cases}
    chosen = one_per_trial(results)
    found: dict[str, dict[str, dict[Column, Result]]] = {}
    for result in chosen:
        found.setdefault(result.case, {}).setdefault(result.scenario, {})[result.column] = result
    sections = [_measured(name, modules.get(name), found[name]) for name in sorted(found)]
    return Report(sections, _releases(sections), False, chosen, missing_shards(results))


def recorded(cases: Iterable[CaseModule]) -> Report:
    sections = [recorded_section(module) for module in sorted(cases, key=lambda m: m.name)]
    return Report(sections, _releases(sections), True)


def recorded_section(module: CaseModule) -> Section:
    entries = module.history.scenarios
    rows = [
        Row(name, scenario, entries.get(name, {}), is_bug=module.case.bug)
        for name, scenario in module.case.scenarios.items()
    ]
    return Section(module.name, module, [row for row in rows if row.entries] or rows[:1])


def _measured(
    name: str, module: CaseModule | None, found: dict[str, dict[Column, Result]]
) -> Section:
    scenarios = module.case.scenarios if module else {}
    rows, is_bug = [], not module or module.case.bug
    for scenario in filter(found.get, dict.fromkeys([*scenarios, *sorted(found)])):
        entries = {column: Entry(r.verdict, r.symptom) for column, r in found[scenario].items()}
        rows.append(Row(scenario, scenarios.get(scenario), entries, found[scenario], is_bug))
    return Section(name, module, rows)


def _releases(sections: Iterable[Section]) -> list[Column]:
    # Results may come from an installation that knows a newer release.
    columns = {column for section in sections for row in section.rows for column in row.entries}
    return in_order({*releases(), *filter(is_release, columns)})
