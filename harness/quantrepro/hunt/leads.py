"""Failures that are worth reducing: the few best of each identity, however long the hunt."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.recipe import Recipe
from quantrepro.hunt.graph_outcomes import GraphOutcome, graph_outcome
from quantrepro.hunt.identity import Identity, identity_of, identity_of_growth
from quantrepro.hunt.plans import Plan, Specimen
from quantrepro.hunt.special_cases import FailedGraph, modes_in
from quantrepro.judge.fingerprint import Fingerprint, trouble_of
from quantrepro.judge.flaws import AGAINST_FLOAT, Breach, IgnoredOption
from quantrepro.judge.observation import Failure, Observation, Stage

_SPARES = 4
"""Leads kept for one identity, since one may not hold up."""
_MOST_IDENTITIES = 1000
_GROWN = Fingerprint("wrong numbers", text=AGAINST_FLOAT)


@dataclass(frozen=True)
class Lead:
    plan: Plan
    recipe: Recipe
    fingerprint: Fingerprint
    identity: Identity
    seen: Observation
    rank: tuple[float, ...]
    """Lower is better."""
    growth: float | None = None
    """How many times the baseline's error it has, if that is all that is wrong."""
    silenced: bool = False
    """Whether its numbers are wrong where the baseline stops with an error."""


def operators_of(specimen: Specimen) -> list[str]:
    names = (node.op_type for node in nodes_of(specimen.graph.model.graph))
    return [name for name in dict.fromkeys(names) if name != "Constant"]


def lead_from_failure(plan: Plan, specimen: Specimen, seen: Observation, *, gate: bool) -> Lead:
    fingerprint, recipe, operators = trouble_of(seen), specimen.recipe, operators_of(specimen)
    assert fingerprint
    if gate and fingerprint.kind == "wrong numbers":
        identity = identity_of_growth(operators, recipe)
    else:
        opset, modes = plan.layout.opset, modes_in(specimen.graph.model)
        graph = FailedGraph(fingerprint, seen, operators, recipe, opset, modes=modes)
        identity = identity_of(graph, gate=gate)
    rank = (graph_outcome(seen) != GraphOutcome.FAILED, not plan.is_common, *plan.size)
    return Lead(plan, recipe, fingerprint, identity, seen, rank)


def lead_from_idle_option(plan: Plan, specimen: Specimen) -> Lead:
    """For a recipe whose option changes the model on the baseline, and not on the candidate."""
    option = specimen.recipe.option_that_must_change_output or ""
    ignored = IgnoredOption(option, Breach.SAME_WITHOUT)
    seen = Observation(Failure("OptionIgnored", str(ignored), ignored=ignored), Stage.COMPARE)
    return lead_from_failure(plan, specimen, seen, gate=True)


def lead_from_silence(plan: Plan, specimen: Specimen, seen: Observation) -> Lead:
    lead = lead_from_failure(plan, specimen, seen, gate=False)
    return replace(lead, identity=lead.identity.silenced(), silenced=True)


def lead_from_growth(plan: Plan, specimen: Specimen, seen: Observation, growth: float) -> Lead:
    """The more numbers a graph has, the less of its growth is luck."""
    numbers = sum(array.size for batch in specimen.graph.batches for array in batch.values())
    strength = math.log(min(growth, 4)) * math.sqrt(min(numbers, 256)) / sum(plan.size) ** 0.5
    identity = identity_of_growth(operators_of(specimen), specimen.recipe)
    return Lead(plan, specimen.recipe, _GROWN, identity, seen, (2, -strength), growth)


class Leads:
    def __init__(self) -> None:
        self._best: dict[Identity, list[Lead]] = {}
        self.counts = Counter[Identity]()
        """How many graphs each identity had."""

    def __len__(self) -> int:
        return len(self._best)

    def add(self, lead: Lead) -> None:
        kept = [*self._best.get(lead.identity, ()), lead]
        self._best[lead.identity] = sorted(kept, key=lambda each: each.rank)[:_SPARES]
        self.counts[lead.identity] += 1
        if len(self._best) > _MOST_IDENTITIES:
            worst = max(self._best, key=lambda identity: self._best[identity][0].rank)
            del self._best[worst], self.counts[worst]

    def __iter__(self) -> Iterator[list[Lead]]:
        """Yield the leads of each identity, the most promising first."""
        return iter(sorted(self._best.values(), key=lambda leads: leads[0].rank))
