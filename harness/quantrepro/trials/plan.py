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
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.derived import overridden
from quantrepro.stacks.runtimes import on_option, releases_of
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
        ort, on = self.base.as_typed, on_option(self.base.runtime)
        target = f"{self.module.target}::{self.scenario.name}"
        return command_line(["quantrepro", "run", target, "--ort", ort, *on])


def plan(scenarios: Mapping[CaseModule, Sequence[Scenario]], spec: Spec) -> list[Planned]:
    """Each trial has its case as seen on its own runtime."""
    return [
        Planned(module.on(runtime), scenario, base, overridden(base, scenario.dependencies))
        for runtime, own in spec.by_runtime().items()
        for module, chosen in scenarios.items()
        for scenario in chosen
        if runtime == CPU.name or reaches_a_runtime(module, scenario)
        for base in _stacks(module.on(runtime), scenario, own)
    ]


def reaches_a_runtime(module: CaseModule, scenario: Scenario) -> bool:
    """Whether it is worth running on other runtimes: it is quick, and loads or runs a model."""
    facts = module.history.facts.get(scenario.cures or scenario.name)
    loads = not facts or bool({"load", "run"} & {*facts.steps})
    return scenario.quick and (loads or module.case.runtimes[0] != CPU.name)


def shard(trials: Sequence[Planned], index: int, count: int) -> tuple[list[Planned], Shard]:
    """Shard `index` of `count`, from 1. Each stack goes, largest first, to the emptiest shard."""
    loads = Counter(trial.base.on_cpu.column for trial in trials)
    sizes, place = [0] * count, {}
    for column in sorted(in_order(loads), key=lambda column: -loads[column]):
        place[column] = sizes.index(min(sizes))
        sizes[place[column]] += loads[column]
    mine = [trial for trial in trials if place[trial.base.on_cpu.column] == index - 1]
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
    edges = {end for _, span in spans for end in (span[0], span[-1])}
    edges = edges or {releases_of(module.runtime)[-1]}
    is_own = module.is_on_its_own_runtime
    named = filter(None, [module.case.reported_on, *scenario.documents] if is_own else [])
    edges.update(stack_named(name).column for name in named)
    return [stack for stack in spec.stacks if stack.column in edges]
