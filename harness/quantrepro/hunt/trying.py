"""Trying a batch of plans on a release or, for a gate, on a candidate and its baseline."""

import math
from collections.abc import ItemsView, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from quantrepro.engine.engine import Engine
from quantrepro.guest.check_options import NO_ERROR_LIMIT
from quantrepro.guest.hunting import Attempt, Tried
from quantrepro.guest.options import flat_options
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import NODE_LISTS
from quantrepro.hunt.batches import Batch, batch_of
from quantrepro.hunt.graph_outcomes import GraphOutcome, fails_aloud, graph_outcome
from quantrepro.hunt.growth import LEAST_GROWTH, growth_of
from quantrepro.hunt.leads import (
    Lead,
    lead_from_failure,
    lead_from_growth,
    lead_from_idle_option,
    lead_from_silence,
)
from quantrepro.hunt.plans import Plan, Specimen
from quantrepro.hunt.special_cases import REMOVABLE, SAVING_MEMORY
from quantrepro.judge.fingerprint import trouble_of
from quantrepro.judge.observation import Observation
from quantrepro.judge.placement import Placement
from quantrepro.reduce.runtime_script import is_the_runtimes
from quantrepro.stacks.stack import Stack

_SECOND_LOOKS = 0.2
"""The share of a batch that may have one: graphs that are quantized otherwise, but no worse."""
OTHER_DRAWS = range(1, 7)
_SURE_SHRINKING = 4
_LARGE_ERROR = f"an error at least {_SURE_SHRINKING} times as large"
_NEED_NOT_MATTER = (
    *("optimize_model", "quant_format", "activation_type", "weight_type", "block_size"),
    *SAVING_MEMORY,
)
"""These have defaults that may change, or promise the same model."""


class Attempted(NamedTuple):
    plan: Plan
    fate: GraphOutcome
    lead: Lead | None = None
    differs: bool = False
    """Whether the baseline wrote another quantized model."""
    repair: str | None = None
    """What is wrong on the baseline, if the candidate does better."""


def try_alone(
    engine: Engine, stack: Stack, plans: Sequence[Plan], until: float | None
) -> list[Attempted]:
    specimens = [plan.build() for plan in plans]
    attempts = {p: attempt_alone(plans[p], each.recipe) for p, each in enumerate(specimens)}
    with batch_of(engine, [graph for graph, _ in specimens]) as batch:
        tried = batch.run(stack, attempts, until)
        excused = _not_the_runtimes(batch, stack, attempts, tried) if stack.runs_on else {}
    results = []
    for place, each in tried.items():
        plan, fate = plans[place], excused.get(place) or graph_outcome(each.seen)
        failed = fate == GraphOutcome.FAILED
        lead = lead_from_failure(plan, specimens[place], each.seen, gate=False) if failed else None
        results.append(Attempted(plan, fate, lead))
    return results


def _not_the_runtimes(
    batch: Batch, stack: Stack, attempts: dict[int, Attempt], tried: dict[int, Tried]
) -> dict[int, GraphOutcome]:
    """Return the failures that owe nothing to the runtime, or nothing to quantization."""

    def failed(graphs: dict[int, Tried]) -> list[int]:
        return [p for p, each in graphs.items() if graph_outcome(each.seen) == GraphOutcome.FAILED]

    own = {p: attempts[p] for p in failed(tried) if _may_be_the_runtimes(tried[p].seen)}
    for place in failed(batch.run(stack.on_cpu, own)):
        del own[place]
    in_float = batch.run(stack, {p: replace(each, in_float=True) for p, each in own.items()})
    shared = dict.fromkeys(set(failed(tried)).difference(own), GraphOutcome.SHARED)
    return shared | dict.fromkeys(failed(in_float), GraphOutcome.IN_FLOAT_TOO)


def _may_be_the_runtimes(seen: Observation) -> bool:
    placed = seen.placement or Placement()
    was_handed_back = any(placed.handed_back(flaw.operator) for flaw in seen.diagnosis.flaws[:1])
    return is_the_runtimes(seen) and not was_handed_back


def attempt_alone(plan: Plan, recipe: Recipe) -> Attempt:
    return Attempt(replace(recipe, tolerance=_surely_ordinary(plan, recipe)))


def holds_for_other_numbers(engine: Engine, stack: Stack, lead: Lead) -> bool:
    is_certain = lead.fingerprint.kind != "wrong numbers"
    return is_certain or fails_for_other_numbers(engine, stack, map(lead.plan.build, OTHER_DRAWS))


def fails_for_other_numbers(engine: Engine, stack: Stack, draws: Iterable[Specimen]) -> bool:
    """Among thousands of small graphs, the judge is now and then misled by the luck of rounding."""
    specimens = list(draws)
    with batch_of(engine, [graph for graph, _ in specimens]) as batch:
        tried = batch.run(stack, {place: Attempt(s.recipe) for place, s in enumerate(specimens)})
    failed = (
        each.seen for each in tried.values() if graph_outcome(each.seen) == GraphOutcome.FAILED
    )
    return sum(bool(seen.diagnosis.flaws) for seen in failed) >= 2


def try_against(
    engine: Engine, stack: Stack, baseline: Stack, plans: Sequence[Plan], until: float | None
) -> list[Attempted]:
    """The baseline's error is the yardstick here, so the judge of numbers waits for the leads."""
    specimens = [plan.build() for plan in plans]
    attempts = {
        p: Attempt(replace(s.recipe, tolerance=NO_ERROR_LIMIT), digested=True)
        for p, s in enumerate(specimens)
    }
    with batch_of(engine, [graph for graph, _ in specimens]) as batch:
        new = batch.run(stack, attempts, until)
        old = batch.run(baseline, {place: attempts[place] for place in new})
        results = [_compared(plans[p], specimens[p], new[p], old[p]) for p in new]

        def judged_on(side: Stack, places: Iterable[int]) -> ItemsView[int, Tried]:
            asked = {p: attempt_alone(plans[p], specimens[p].recipe) for p in places}
            return batch.run(side, asked).items()

        # An error that has gone is a repair only if the judge finds the numbers right.
        quiet = [p for p in new if fails_aloud(old[p].seen) and not new[p].seen.trouble]
        for place, each in judged_on(stack, quiet):
            results[place] = _without_error(results[place], specimens[place], each, old[place])
        other = [p for p, result in enumerate(results) if _is_just_different(result)]
        most = math.ceil(_SECOND_LOOKS * len(plans))
        looks = {p: _options_to_check(plans[p], specimens[p]) for p in other[:most]}
        for place, recipe in _newly_idle(batch, stack, baseline, looks).items():
            lead = lead_from_idle_option(plans[place], specimens[place]._replace(recipe=recipe))
            results[place] = results[place]._replace(lead=lead)
        # A baseline that is at fault itself is no yardstick: a fix moves its numbers either way.
        relying = [p for p, r in enumerate(results) if r.lead and _relies_on_baseline(r.lead)]
        for place, each in judged_on(baseline, relying):
            if graph_outcome(each.seen) == GraphOutcome.FAILED:
                results[place] = results[place]._replace(lead=None)
    return results


def _is_just_different(result: Attempted) -> bool:
    return result.differs and result.fate == GraphOutcome.PASSED and not result.lead


def _relies_on_baseline(lead: Lead) -> bool:
    """A new error counts whatever the baseline did, and so do wrong numbers in place of one."""
    return not (lead.silenced or fails_aloud(lead.seen))


def _compared(plan: Plan, specimen: Specimen, new: Tried, old: Tried) -> Attempted:
    lead, growth = None, growth_of(new.seen, old.seen)
    if new.seen.trouble and not old.seen.trouble:
        lead = lead_from_failure(plan, specimen, new.seen, gate=True)
    elif growth and growth >= LEAST_GROWTH:
        lead = lead_from_growth(plan, specimen, new.seen, growth)
    # Where the baseline gave no answer, nothing can be said of the candidate.
    fate = GraphOutcome.UNANSWERED if old.seen.no_answer else graph_outcome(new.seen)
    differs = bool(new.digest and old.digest and new.digest != old.digest)
    has_shrunk = differs and (growth_of(old.seen, new.seen) or 1) >= _SURE_SHRINKING
    return Attempted(plan, fate, lead, differs, _LARGE_ERROR if has_shrunk else None)


def _without_error(result: Attempted, specimen: Specimen, new: Tried, old: Tried) -> Attempted:
    """Return what became of a graph on which only the baseline stops."""
    if graph_outcome(new.seen) == GraphOutcome.FAILED and new.seen.diagnosis.flaws:
        return result._replace(lead=lead_from_silence(result.plan, specimen, new.seen))
    failure = trouble_of(old.seen)
    assert failure
    said = ": ".join(filter(None, [failure.type or failure.kind, failure.text]))
    return result if new.seen.trouble else result._replace(repair=said)


def _options_to_check(plan: Plan, specimen: Specimen) -> Attempt:
    """Ask for the recipe's own options or, by turns, whether one node is still quantized.

    A removable node is not asked about: to keep it is always right, and is how its bugs are fixed.
    """
    recipe = replace(specimen.recipe, tolerance=NO_ERROR_LIMIT)
    own = [option for option in flat_options(recipe.options) if option not in _NEED_NOT_MATTER]
    nodes = specimen.graph.model.graph.node
    names = [node.name for node in nodes if node.name and node.op_type not in REMOVABLE]
    if names and not {*NODE_LISTS} & {*own} and (plan.seed % 2 or not own):
        excluding = {**recipe.options, "nodes_to_exclude": [names[plan.seed // 2 % len(names)]]}
        return Attempt(replace(recipe, options=excluding), ["nodes_to_exclude"])
    return Attempt(recipe, own)


def _newly_idle(
    batch: Batch, stack: Stack, baseline: Stack, looks: dict[int, Attempt]
) -> dict[int, Recipe]:
    """Return the recipes with an option that changes the model only on the baseline."""
    new = batch.run(stack, looks)
    idle = {p: replace(looks[p], optional=each.idle) for p, each in new.items() if each.idle}
    return {
        place: replace(idle[place].recipe, tolerance=None, option_that_must_change_output=option)
        for place, old in batch.run(baseline, idle).items()
        for option in idle[place].optional
        if option not in old.idle and not old.seen.trouble
    }


def _surely_ordinary(plan: Plan, recipe: Recipe) -> float:
    """Return an error so small for a recipe's widths that the judge need not be asked."""
    types = [str(recipe.options.get(key)) for key in ("activation_type", "weight_type")]
    options, layout = flat_options(recipe.options), plan.layout
    clips = {"calibrate_method", "CalibMovingAverage"} & {*options}
    tiny = "tiny" in (layout.data, layout.weights)
    overrides = chain(*options.get("TensorQuantOverrides", {}).values())
    if (
        (tiny and ("MinimumRealRange" in options or "float16" in layout.conditions))
        or (clips and "Constant nodes" in layout.conditions)  # they are calibrated like activations
        or any("rmax" in each for each in overrides)
    ):
        return NO_ERROR_LIMIT  # accuracy is not checked when the options themselves destroy it
    if recipe.mode == "nbits":
        return 0.01 if recipe.options.get("bits") == 8 else 0.15
    if clips:
        return 0.35
    if "Int4" in types[1]:
        return 0.15
    return 0.001 if all("16" in name for name in types) else 0.04
