"""Between which stacks to compare a case: at its recorded boundaries, or where the user says."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from packaging.version import Version

from quantrepro.cases.module import CaseModule
from quantrepro.core.columns import Column, in_order, is_release
from quantrepro.core.errors import BadInput
from quantrepro.guest.case import Scenario
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.candidates import release_behind
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.spec import listed_in, parse_one
from quantrepro.stacks.stack import Stack
from quantrepro.why.explaining import Question


def parse_sides(text: str) -> list[Stack]:
    """Return one or two stacks. An older release comes first, and a candidate last."""
    sides = list(dict.fromkeys(map(parse_one, listed_in(text))))
    if len(sides) not in (1, 2):
        raise BadInput("`why` compares two builds, so --ort takes one or two, as in 1.23.2,1.24.1.")
    return sorted(sides, key=lambda side: (side.is_candidate, Version(side.release or "0")))


def questions(
    module: CaseModule, scenarios: Sequence[Scenario], sides: Sequence[Stack]
) -> list[Question]:
    """Where quick scenarios turn, the slow ones that turn with them are left out."""
    turning: dict[tuple[Stack, Stack], list[Scenario]] = {}
    for scenario in (s for s in scenarios if not (s.stacks or (s.cures and scenarios[1:]))):
        for pair in _pairs(module, scenario, sides):
            if not (scenario.needs_other_stacks and any(side.interpreter for side in pair)):
                turning.setdefault(pair, []).append(scenario)
    order = in_order({after.column for _, after in turning})
    return [
        Question(module, [s for s in turning[pair] if s.quick] or turning[pair], *pair)
        for pair in sorted(turning, key=lambda pair: order.index(pair[1].column))
    ]


def _pairs(
    module: CaseModule, scenario: Scenario, sides: Sequence[Stack]
) -> Iterator[tuple[Stack, Stack]]:
    match sides:
        case [before, after]:
            yield before, after
        case [candidate] if candidate.is_candidate:
            yield stack_named(release_behind(candidate)), candidate
        case [release]:
            yield from _with_nearest_clean(module, scenario, release.column)
        case _:
            for boundary in module.history.boundaries(scenario.name):
                yield stack_named(boundary.before), stack_named(boundary.after)


def _with_nearest_clean(
    module: CaseModule, scenario: Scenario, release: Column
) -> Iterator[tuple[Stack, Stack]]:
    """Pair a release that has the bug with the first that fixes it, or else the last before it."""
    entries = module.history.scenarios.get(scenario.name, {})
    clean = (c for c in entries if is_release(c) and entries[c].verdict == Verdict.CLEAN)
    order = in_order({release, *clean})
    if module.history.expected(scenario.name, release) == Verdict.REPRODUCED:
        for before, after in [pair for pair in pairwise(order) if release in pair][-1:]:
            yield stack_named(before), stack_named(after)
