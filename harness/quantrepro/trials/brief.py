"""Choosing the few trials that show each case's bug, its fix and a way around it.

A history only says where to look. Every trial that is chosen is run, and held to that history.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from quantrepro.cases.module import CaseModule
from quantrepro.core.columns import find_fix, is_release
from quantrepro.guest.case import Scenario
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.runtimes import releases_of
from quantrepro.stacks.spec import Spec
from quantrepro.trials.expectation import recorded_entry
from quantrepro.trials.plan import Planned, plan

LAPTOP_MEMORY_GIB = 7
"""What a trial can have on a machine that is sold as having 8 GiB."""

Trials = tuple[Planned, ...]
"""Trials that make a point only together, such as those on both sides of a fix."""


def brief(scenarios: Mapping[CaseModule, Sequence[Scenario]], spec: Spec) -> list[Planned]:
    """Return those trials of a whole sweep that make each point on the fewest stacks."""
    every = plan(scenarios, replace(spec, edges=False))
    by_case: dict[CaseModule, list[Planned]] = {}
    for trial in every:
        by_case.setdefault(trial.module, []).append(trial)
    cases = [_Case(trials) for trials in by_case.values()]
    chosen: set[Planned] = set()
    # The points that allow the least choice of release go first, and the others share its stacks.
    points: list[Callable[[_Case], Iterator[Trials]]]
    points = [_Case.fixes, _Case.still_alive, _Case.reports, _Case.workarounds]
    for ways_to_make in points:
        for case in cases:
            chosen.update(_cheapest(list(ways_to_make(case)), chosen))
    for case in cases:
        if not chosen.intersection(case.trials):
            chosen.add(case.last_resort())
    return [trial for trial in every if trial in chosen]


def _cheapest(ways: Sequence[Trials], chosen: set[Planned]) -> Trials:
    """Return the first of the ways that add the fewest stacks, and then the fewest trials."""
    made = {stack for trial in chosen for stack in trial.stacks}

    def cost(way: Trials) -> tuple[int, int]:
        return len({s for trial in way for s in trial.stacks} - made), len(set(way) - chosen)

    return min(ways, key=cost, default=())


class _Case:
    """One case's trials. Each public generator yields the ways to make a point, the best first."""

    def __init__(self, trials: Sequence[Planned]) -> None:
        light = [trial for trial in trials if trial.scenario.most_memory_gib <= LAPTOP_MEMORY_GIB]
        self.trials = light or trials
        self._at = {(trial.scenario.name, trial.base.column): trial for trial in self.trials}
        self._lead, self._releases = trials[0].scenario, releases_of(trials[0].module.runtime)
        # A plan has the oldest release first.
        shown = [t for t in reversed(self.trials) if _recorded(t) == Verdict.REPRODUCED]
        places = {name: n for n, name in enumerate(trials[0].module.case.scenarios)}
        self._shown = sorted(
            (trial for trial in shown if not trial.scenario.cures),
            key=lambda trial: (not self._is_own(trial), places[trial.scenario.name]),
        )

    def fixes(self) -> Iterator[Trials]:
        """The last release that has the case's own bug, and the first later one that is clean.

        Where another error then stops one of the scenarios, the first of those comes along.
        """
        own = [t for t in self._shown if self._is_own(t) and is_release(t.base.column)]
        outcomes = {trial.base.column: Verdict.REPRODUCED for trial in own}
        if not (fix := find_fix(outcomes, self._releases)):
            return
        last = [trial for trial in own if trial.base.column == fix.last_shown]
        since = filter(None, (self._at.get((t.scenario.name, r)) for r in fix.later for t in last))
        clean = next((t.base.column for t in since if _recorded(t) == Verdict.CLEAN), None)
        if not clean:
            return
        later = filter(None, (self._at.get((t.scenario.name, clean)) for t in own))
        stopped = [trial for trial in later if _recorded(trial) == Verdict.BLOCKED][:1]
        # A scenario that has a workaround will be run for that anyway.
        for trial in sorted(last, key=lambda trial: not self._cures(trial)):
            after = self._at.get((trial.scenario.name, clean))
            if after and _recorded(after) == Verdict.CLEAN:
                yield trial, after, *stopped

    def still_alive(self) -> Iterator[Trials]:
        """What the case still shows on the latest release, with a workaround if it has one."""
        alive = [trial for trial in self._shown if trial.base.column == self._releases[-1]]
        alive = [trial for trial in alive if self._is_own(trial)] or alive
        cured = [(trial, cure) for trial in alive for cure in self._cures(trial)]
        yield from cured or ((trial,) for trial in alive)

    def reports(self) -> Iterator[Trials]:
        """The first scenario, which is the reporter's, or the next that shows the same."""
        first = self._shown[:1]
        if first and first[0].scenario is not self._lead:  # it is too heavy, or does not show here
            yield from (
                (t,) for t in self._shown if t.scenario.symptom is first[0].scenario.symptom
            )
        else:
            yield from ((trial,) for trial in self._shown if trial.scenario is self._lead)

    def workarounds(self) -> Iterator[Trials]:
        """A workaround beside the bug that it avoids, which is the case's own if it can be."""
        cured = [(trial, cure) for trial in self._shown for cure in self._cures(trial)]
        yield from [way for way in cured if self._is_own(way[0])] or cured

    def last_resort(self) -> Planned:
        """Return one trial of a case that is not recorded to show on any of the stacks."""
        first = [trial for trial in self.trials if trial.scenario is self.trials[0].scenario]
        reported = first[0].module.case.reported_on
        return next((t for t in first if reported in (t.base.column, t.base.name)), first[-1])

    def _is_own(self, trial: Planned) -> bool:
        return trial.scenario.symptom is self._lead.symptom

    def _cures(self, bug: Planned) -> list[Planned]:
        scenarios = bug.module.case.scenarios.values()
        names = (each.name for each in scenarios if each.cures == bug.scenario.name)
        trials = filter(None, (self._at.get((name, bug.base.column)) for name in names))
        return [trial for trial in trials if _recorded(trial) == Verdict.CLEAN]


def _recorded(trial: Planned) -> Verdict | None:
    entry = recorded_entry(trial)
    return entry.verdict if entry else None
