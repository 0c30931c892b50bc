"""Trying a repaired case's operators in other graphs, before its bug is called gone.

A case has a few models, so a fix can pass them by luck: for one value of an attribute, or behind
one neighbour. The hunt's graphs have the other values, and its judge knows what is right for them.
"""

import re
from collections.abc import Iterator
from functools import cache
from random import Random

from quantrepro.cases.catalog import for_symptoms
from quantrepro.cases.facts import Facts
from quantrepro.cases.module import CaseModule
from quantrepro.cases.reach import scenarios_showing
from quantrepro.core.text import one_line
from quantrepro.engine.engine import Engine
from quantrepro.guest.features import node_features, operators_in
from quantrepro.hunt.batches import batch_of
from quantrepro.hunt.graph_outcomes import GraphOutcome, graph_outcome
from quantrepro.hunt.graphs.assembly import Layout
from quantrepro.hunt.graphs.builder import EVEN_ODDS
from quantrepro.hunt.graphs.pieces import PIECES
from quantrepro.hunt.leads import lead_from_failure, operators_of
from quantrepro.hunt.plans import Plan, Specimen
from quantrepro.hunt.recipes import DYNAMIC, QDQ, QOPERATOR
from quantrepro.hunt.trying import attempt_alone, holds_for_other_numbers
from quantrepro.judge.observation import Observation
from quantrepro.known.symptoms import known_in, recognize
from quantrepro.stacks.candidates import release_behind
from quantrepro.stacks.stack import Stack

_GRAPHS, _RIVALS = 40, 6
_OPENERS = ("MatMul", "Conv")
_MOVERS = ("Transpose", "Reshape", "Flatten", "MaxPool", "Unsqueeze", "Gather", "Split", "Pad")
_PLAIN_OPTIONS = ("quant_format", "activation_type", "weight_type")
_OPSETS = {"opset<11": 10, "opset<13": 11, "opset>=21": 21, "opset>=18": 19}


def graphs_that_fail(engine: Engine, stack: Stack, module: CaseModule, facts: Facts) -> list[str]:
    """Return, in words, a graph that has the case's bug, or wrong numbers in its operator."""
    subjects = _subjects(facts)
    plans = list(_plans(facts, subjects)) if subjects else []
    specimens = [plan.build() for plan in plans]
    attempts = {p: attempt_alone(plans[p], each.recipe) for p, each in enumerate(specimens)}
    with batch_of(engine, [graph for graph, _ in specimens]) as batch:
        tried = batch.run(stack, attempts)
    for place, each in tried.items():
        plan, specimen, seen = plans[place], specimens[place], each.seen
        if graph_outcome(seen) != GraphOutcome.FAILED:
            continue
        is_its = _is_its(module, subjects, seen) and not _sets_off_another(module, stack, specimen)
        lead = lead_from_failure(plan, specimen, seen, gate=False)
        if is_its and holds_for_other_numbers(engine, stack, lead):
            graph, said = ", ".join(operators_of(specimen)), str(seen.trouble).partition(". ")[0]
            return [f"a graph of {graph}, in {plan.quantizer} ({one_line(said, 120)})"]
    return []


def _subjects(facts: Facts) -> list[str]:
    """Return the operators whose bug it is. There are none if it takes an option or a step more."""
    keys = (option.partition("=")[0] for option in facts.options)
    is_plain = {*keys} <= {*_PLAIN_OPTIONS} and {*facts.steps} <= {
        "static",
        "dynamic",
        "load",
        "run",
    }
    if not (is_plain and facts.calls_8_bit_quantizer) or facts.invalid_model:
        return []
    triggering = {name for trigger in facts.triggers for name in operators_in(trigger)[-1:]}
    named = triggering or set(facts.operators).difference(_OPENERS)
    return sorted(named & PIECES.keys())


def _plans(facts: Facts, subjects: list[str]) -> Iterator[Plan]:
    """Of several rivals, each plan is the one with most of the case's attributes and inputs."""
    random, features = Random(0), set(facts.features)
    opset = next((number for name, number in _OPSETS.items() if name in features), 13)
    quantizer = QOPERATOR if "quant_format=QOperator" in facts.options else QDQ
    quantizer, types = (
        (quantizer, "uint8") if "static" in facts.steps else (DYNAMIC, "uint8 weights")
    )
    has_neighbour = any(">" in trigger and operators_in(trigger) for trigger in facts.triggers)
    for number in range(_GRAPHS):
        subject = subjects[number % len(subjects)]
        opener = "plain MatMul" if 2 in PIECES[subject].ranks and number % 4 < 2 else "Conv"
        pieces = (opener, *[random.choice(_MOVERS)] * has_neighbour, subject)
        conditions = (EVEN_ODDS, *random.choice([(), (), ("Constant nodes",)]))
        layout = Layout(pieces, max(opset, PIECES[subject].since), conditions)
        rivals = [Plan(random.getrandbits(48), layout, quantizer, (types,)) for _ in range(_RIVALS)]
        yield max(rivals, key=lambda plan: len(node_features(plan.build().graph.model) & features))


def _is_its(module: CaseModule, subjects: list[str], seen: Observation) -> bool:
    """Wrong numbers that no case names may be what the fix has put in the bug's place."""
    named = recognize(known_in([module, *_others(module)]), seen, None).known
    flaws = seen.diagnosis.flaws[:1]
    is_unknown = not named and any(flaw.operator in subjects for flaw in flaws)
    return is_unknown or any(one.module is module for one in named)


def _sets_off_another(module: CaseModule, stack: Stack, specimen: Specimen) -> bool:
    """Whether a graph has the attributes or inputs that trigger another case's bug there."""
    features = node_features(specimen.graph.model)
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
