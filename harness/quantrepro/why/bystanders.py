"""The scenarios that pass on both sides of a boundary, and that a patch must not break.

The least change that turns one verdict may do so by switching off half the quantizer.
"""

from functools import cache

from quantrepro.cases.catalog import select
from quantrepro.cases.facts import Facts
from quantrepro.cases.module import CaseModule
from quantrepro.guest.case import Scenario
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.candidates import release_behind
from quantrepro.stacks.stack import Stack


def bystanders(like: Facts | None, *sides: Stack) -> list[tuple[CaseModule, Scenario]]:
    """Return the shipped quick scenarios that are recorded as clean, the most alike first."""
    columns = [side.release or release_behind(side) for side in sides]
    found = [
        (module, scenario)
        for module in _shipped()
        for scenario in module.case.scenarios.values()
        if scenario.quick and not (scenario.fresh or scenario.opt_in)
        if all(module.history.expected(scenario.name, c) == Verdict.CLEAN for c in columns)
    ]

    def likeness(pair: tuple[CaseModule, Scenario]) -> tuple[bool, int]:
        facts = pair[0].history.facts.get(pair[1].cures or pair[1].name)
        if not (facts and like):
            return False, 0
        return facts.steps[:1] == like.steps[:1], len(facts.traits & like.traits)

    return sorted(found, key=likeness, reverse=True)


@cache
def _shipped() -> list[CaseModule]:
    return select(trusted=True).cases
