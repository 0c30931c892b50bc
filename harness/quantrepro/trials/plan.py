"""Which scenarios run on which stacks. Planning installs nothing.

Releases are swept and never bisected, since a bug can have two separate spans.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from quantrepro.cases.module import CaseModule
from quantrepro.core.columns import in_order
from quantrepro.core.shell import command_line
from quantrepro.guest.case import Scenario
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import releases, stack_named
from quantrepro.stacks.derived import overridden
from quantrepro.stacks.spec import Spec
from quantrepro.stacks.stack import Stack
from quantrepro.trials.result import Shard


class Room(NamedTuple):
    memory_gib: float
    disk_gib: float


@dataclass(frozen=True, eq=False)
class Planned:
    """A trial that has yet to run."""

    module: CaseModule
    scenario: Scenario
    base: Stack
    """The stack that `--ort` chose."""
    stack: Stack
    """That stack with the scenario's own dependencies."""

    @property
    def room(self) -> Room:
        """What the scenario declares for this release, or else for any."""
        for span, needs in self.scenario.needs_on.items():
            if self.base.release and self.base.release in SpecifierSet(span):
                return Room(*needs)
        return Room(self.scenario.memory_gib, self.scenario.disk_gib)

    @property
    def stacks(self) -> list[Stack]:
        """Its own, and those that export its models."""
        return [self.stack, *(stack_named(m.stack) for m in self.scenario.models if m.stack)]

    @property
    def rerun(self) -> str:
        ort = self.base.as_typed
        target = f"{self.module.target}::{self.scenario.name}"
        return command_line(["quantrepro", "run", target, "--ort", ort])


def plan(scenarios: Mapping[CaseModule, Sequence[Scenario]], spec: Spec) -> list[Planned]:
    return [
        Planned(module, scenario, base, overridden(base, scenario.dependencies))
        for module, chosen in scenarios.items()
        for scenario in chosen
        for base in _stacks(module, scenario, spec)
    ]


def shard(trials: Sequence[Planned], index: int, count: int) -> tuple[list[Planned], Shard]:
    """Shard `index` of `count`, from 1. Each stack goes, largest first, to the emptiest shard."""
    loads = Counter(trial.base.column for trial in trials)
    sizes, place = [0] * count, {}
    for column in sorted(in_order(loads), key=lambda column: -loads[column]):
        place[column] = sizes.index(min(sizes))
        sizes[place[column]] += loads[column]
    mine = [trial for trial in trials if place[trial.base.column] == index - 1]
    return mine, Shard(index, count, tuple(sizes))


def _stacks(module: CaseModule, scenario: Scenario, spec: Spec) -> list[Stack]:
    if scenario.stacks:
        own = map(stack_named, scenario.stacks)
        return [stack for stack in own if stack in spec.tools or stack in spec.stacks]
    if not spec.edges:  # nothing is downloaded for the sake of a user's environment
        return [s for s in spec.stacks if not (s.interpreter and scenario.needs_other_stacks)]
    spans = module.history.spans(scenario.name)
    if scenario.cures:  # a workaround is of interest where the bug shows
        cured = module.history.spans(scenario.cures)
        spans += [span for span in cured if span[0].verdict == Verdict.REPRODUCED]
    edges = {end for _, span in spans for end in (span[0], span[-1])} or {releases()[-1]}
    named = filter(None, [module.case.reported_on, *scenario.documents])
    edges.update(stack_named(name).column for name in named)
    return [stack for stack in spec.stacks if stack.column in edges]
