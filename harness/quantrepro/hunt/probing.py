"""Trying a repaired case's operators in other graphs, before its bug is called gone.

A case has a few models, so a fix can pass them by luck: for one value of an attribute, or behind
one neighbour. The hunt's graphs have the other values, and its judge knows what is right for them.
"""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain, islice
from random import Random
from typing import NamedTuple

from quantrepro.cases.catalog import for_symptoms
from quantrepro.cases.facts import Facts
from quantrepro.cases.module import CaseModule
from quantrepro.cases.reach import METHODS, scenarios_showing
from quantrepro.core.text import one_line, without_folders
from quantrepro.engine.engine import Engine
from quantrepro.engine.sweep import default_jobs
from quantrepro.guest.features import node_features, operators_in
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import Dynamic
from quantrepro.hunt.batches import batch_of
from quantrepro.hunt.graph_outcomes import GraphOutcome, graph_outcome
from quantrepro.hunt.graphs.assembly import Graph, Layout, assemble
from quantrepro.hunt.graphs.builder import EVEN_ODDS
from quantrepro.hunt.graphs.pieces import PIECES
from quantrepro.hunt.leads import operators_of
from quantrepro.hunt.plans import Plan, Specimen
from quantrepro.hunt.trying import OTHER_DRAWS, attempt_alone, fails_for_other_numbers
from quantrepro.inputs.arguments import parse_options
from quantrepro.judge.fingerprint import trouble_of
from quantrepro.judge.observation import Observation
from quantrepro.judge.symptoms import WrongNumbers
from quantrepro.known.symptoms import known_in, recognize
from quantrepro.stacks.candidates import release_behind
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.stack import Stack

_GRAPHS, _IN_A_BATCH, _RIVALS = 48, 24, 6
_OPENERS = ("MatMul", "Conv")
_MOVERS = ("Transpose", "Reshape", "Flatten", "MaxPool", "Unsqueeze", "Gather", "Split", "Pad")
_OPSETS = {"opset<11": 10, "opset<13": 11, "opset>=21": 21, "opset>=18": 19}
_CONDITIONS = ((), (), (), ("Constant nodes",), ("twin layers",), ("outputs used again",))
_CONDITIONS_FOR = {"computed": ("computed weights",), "shared": ("shared weights", "branches")}
"""What a graph needs in order to have an input of the same kind as the case's model."""
_DATA = ("normal", "normal", "lopsided", "negative")


def graphs_that_fail(engine: Engine, stack: Stack, module: CaseModule, facts: Facts) -> list[str]:
    """Return, in words, a graph that has the case's bug, or a failure that no case names."""
    recipe, subjects = _recipe(facts), _subjects(facts)
    if not (recipe and subjects):
        return []
    probes = (_Probe(plan, recipe) for plan in _plans(facts, subjects))
    # Someone is waiting for this verdict, so one batch runs while the next is being planned.
    with ThreadPoolExecutor(default_jobs()) as pool:
        batches = iter(lambda: list(islice(probes, _IN_A_BATCH)), [])
        tried = pool.map(partial(_observed, engine, stack), batches)
    for probe, seen in chain.from_iterable(tried):
        if graph_outcome(seen) == GraphOutcome.FAILED and _counts(
            engine, stack, module, probe, seen
        ):
            operators = ", ".join(operators_of(probe.build()))
            said = one_line(without_folders(str(seen.trouble)).partition(". ")[0], 120)
            return [f"a graph of {operators} ({said})"]
    return []


class _Probe(NamedTuple):
    """A plan's graph, under the scenario's recipe."""

    plan: Plan
    recipe: Recipe

    def build(self, draw: int = 0) -> Specimen:
        return Specimen(assemble(self.plan.layout, self.plan.seed, draw), self.recipe)


def _observed(
    engine: Engine, stack: Stack, probes: Sequence[_Probe]
) -> list[tuple[_Probe, Observation]]:
    attempts = {place: attempt_alone(*probe) for place, probe in enumerate(probes)}
    with batch_of(engine, [probe.build().graph for probe in probes]) as batch:
        return [(probes[place], tried.seen) for place, tried in batch.run(stack, attempts).items()]


def _counts(
    engine: Engine, stack: Stack, module: CaseModule, probe: _Probe, seen: Observation
) -> bool:
    """Whether a failure is the case's bug, or may be what the fix has put in its place."""
    named = recognize(known_in([module, *_others(module)]), seen, None).known
    is_own = any(one.module is module for one in named)
    if (named and not is_own) or _sets_off_another(module, stack, probe.build().graph):
        return False
    if seen.refusal and module.case.may_refuse:
        return False
    is_wrong = bool(seen.diagnosis.flaws)
    if is_wrong and not fails_for_other_numbers(engine, stack, map(probe.build, OTHER_DRAWS)):
        return False
    if is_own or (is_wrong and _gives_wrong_numbers(module)):
        return True
    if stack.interpreter:  # no release is downloaded for the sake of an environment
        return is_wrong
    [(_, before)] = _observed(engine, stack_named(release_behind(stack)), [probe])
    return trouble_of(before) != trouble_of(seen)


def _gives_wrong_numbers(module: CaseModule) -> bool:
    """Then wrong numbers that no case names may be its own, even if the release has them too."""
    symptoms = (scenario.symptom for scenario in module.case.scenarios.values())
    return any(isinstance(part, WrongNumbers) for each in symptoms for part in each.parts())


def _recipe(facts: Facts) -> Recipe | None:
    """Return the scenario's own, unless it has an option that fits only its own model."""
    modes = [step for step in facts.steps if step in METHODS]
    if facts.invalid_model or len(modes) > 1 or not all("=" in each for each in facts.options):
        return None
    if "pre-process" in facts.steps:
        return None if facts.options else Recipe(Dynamic.name, {"weight_type": "QUInt8"}, {})
    return Recipe(modes[0], parse_options(facts.options)) if facts.calls_8_bit_quantizer else None


def _subjects(facts: Facts) -> list[str]:
    """Return the operators whose bug it is, going by what its control does without."""
    triggering = {name for trigger in facts.triggers for name in operators_in(trigger)[-1:]}
    special = {operators_in(feature)[0] for feature in facts.features if _input_kind(feature)}
    choices = (triggering, special, set(facts.operators).difference(_OPENERS), set(facts.operators))
    return next(filter(None, (sorted(each & PIECES.keys()) for each in choices)), [])


def _input_kind(feature: str) -> tuple[str, ...]:
    return _CONDITIONS_FOR.get(feature.partition("]:")[2], ())


def _plans(facts: Facts, subjects: list[str]) -> Iterator[Plan]:
    """Of several rivals, each plan is the one with most of the case's attributes and inputs."""
    random, features = Random(0), set(facts.features)
    opset = next((number for name, number in _OPSETS.items() if name in features), 13)
    needed = tuple(condition for feature in facts.features for condition in _input_kind(feature))
    has_neighbour = any(">" in trigger and operators_in(trigger) for trigger in facts.triggers)
    for number in range(_GRAPHS):
        subject = subjects[number % len(subjects)]
        opener = "plain MatMul" if 2 in PIECES[subject].ranks and random.random() < 0.5 else "Conv"
        between = [random.choice(_MOVERS)] * (has_neighbour and random.random() < 0.75)
        conditions = (EVEN_ODDS, *needed, *random.choice(_CONDITIONS))
        since = max(opset, PIECES[subject].since)
        layout = Layout((opener, *between, subject), since, conditions, random.choice(_DATA))
        seeds = [random.getrandbits(48) for _ in range(_RIVALS)]
        likeness = [len(node_features(assemble(layout, seed).model) & features) for seed in seeds]
        yield Plan(seeds[likeness.index(max(likeness))], layout, "", ())


def _sets_off_another(module: CaseModule, stack: Stack, graph: Graph) -> bool:
    """Whether a graph has the attributes or inputs that trigger another case's bug there."""
    features = node_features(graph.model)
    triggers = (
        {trigger for trigger in facts.triggers if re.match(r"[A-Z]\w*[.\[]", trigger)}
        for other in _others(module)
        for name in scenarios_showing(other, release_behind(stack))
        if other.case.bug and (facts := other.history.facts.get(name))
    )
    return any(each and each <= features - _own_triggers(module) for each in triggers)


def _own_triggers(module: CaseModule) -> set[str]:
    return {trigger for facts in module.history.facts.values() for trigger in facts.triggers}


@cache
def _others(module: CaseModule) -> list[CaseModule]:
    return [other for other in for_symptoms(None).cases if other.name != module.name]
