"""Verdicts by case, scenario and release, from results or histories: what every report draws."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from quantrepro.cases.history import Entry
from quantrepro.cases.module import CaseModule
from quantrepro.core.columns import Column, held_on, in_order, is_release
from quantrepro.core.shell import command_line
from quantrepro.guest.case import Scenario
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.verdict import Verdict
from quantrepro.reports.merging import missing_shards, one_per_trial
from quantrepro.stacks.runtimes import in_declared_order, on_option, releases_of, stored_name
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
    runtime: str = CPU.name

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
    def runtime(self) -> str:
        return self.rows[0].runtime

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
        on = on_option(self.runtime)
        return command_line(["quantrepro", verb, f"{target}::{row.name}" if row else target, *on])


@dataclass
class Report:
    """What is known of one runtime."""

    sections: list[Section]
    releases: Sequence[Column]
    """Every release that exists, run or not, oldest first."""
    recorded: bool
    """Whether it is drawn from histories, and not from a run's results."""
    results: Sequence[Result] = ()
    missing: Sequence[str] = ()
    """A sentence for each part of the run that has no results."""
    runtime: str = CPU.name
    others: Sequence["Report"] = ()
    """The same for each further runtime."""

    @property
    def on_each_runtime(self) -> list["Report"]:
        return [self, *self.others]

    @property
    def latest(self) -> Column:
        return self.releases[-1]


def measured(cases: Iterable[CaseModule], results: Sequence[Result]) -> Report:
    modules, chosen = {module.name: module for module in cases}, one_per_trial(results)
    first, *others = (
        _measured_on(name, modules, [r for r in chosen if stored_name(r.runtime) == name])
        for name in in_declared_order(stored_name(r.runtime) for r in chosen) or [CPU.name]
    )
    return replace(first, missing=missing_shards(results), others=others)


def recorded(cases: Iterable[CaseModule], runtime: str = CPU.name) -> Report:
    """The CPU has every case that can show there, and another runtime those that it has run."""
    views = (module.on(runtime) for module in sorted(cases, key=lambda module: module.name))
    sections = [recorded_section(view) for view in views if _belongs(view)]
    return Report(sections, _releases(sections, runtime), True, runtime=stored_name(runtime))


def recorded_everywhere(cases: Sequence[CaseModule]) -> Report:
    names = in_declared_order([CPU.name, *(name for each in cases for name in each.histories)])
    reports = [recorded(cases, name) for name in names]
    first, *others = [report for report in reports if report.sections] or reports[:1]
    return replace(first, others=others)


def _belongs(view: CaseModule) -> bool:
    is_at_home = view.runtime == CPU.name or view.is_on_its_own_runtime
    return view.case.can_show_on(view.runtime) and bool(is_at_home or view.history.scenarios)


def _measured_on(runtime: str, modules: dict[str, CaseModule], results: list[Result]) -> Report:
    found: dict[str, dict[str, dict[Column, Result]]] = {}
    for result in results:
        found.setdefault(result.case, {}).setdefault(result.scenario, {})[result.column] = result
    views = {name: module.on(runtime) for name, module in modules.items()}
    sections = [_measured(name, views.get(name), found[name], runtime) for name in sorted(found)]
    return Report(sections, _releases(sections, runtime), False, results, runtime=runtime)


def recorded_section(module: CaseModule) -> Section:
    entries = module.history.scenarios
    rows = [
        Row(name, scenario, entries.get(name, {}), {}, module.case.bug, module.runtime)
        for name, scenario in module.case.scenarios.items()
    ]
    return Section(module.name, module, [row for row in rows if row.entries] or rows[:1])


def _measured(
    name: str, module: CaseModule | None, found: dict[str, dict[Column, Result]], runtime: str
) -> Section:
    scenarios = module.case.scenarios if module else {}
    rows, is_bug = [], not module or module.case.bug
    for scenario in filter(found.get, dict.fromkeys([*scenarios, *sorted(found)])):
        entries = {
            column: Entry(r.verdict, r.symptom, r.fell_back)
            for column, r in found[scenario].items()
        }
        rows.append(
            Row(scenario, scenarios.get(scenario), entries, found[scenario], is_bug, runtime)
        )
    return Section(name, module, rows)


def _releases(sections: Iterable[Section], runtime: str) -> list[Column]:
    # Results may come from an installation that knows a newer release.
    columns = {column for section in sections for row in section.rows for column in row.entries}
    return in_order({*releases_of(runtime), *filter(is_release, columns)})
