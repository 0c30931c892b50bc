"""The walk: running both models a step at a time, and comparing each step."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Callable, Mapping, Sequence

from quantrepro.guest.graphs import nodes_within
from quantrepro.guest.numbers.accounting import Account
from quantrepro.guest.numbers.bodies import Body, bodies_of, control_nodes
from quantrepro.guest.numbers.budget import Runs
from quantrepro.guest.numbers.faults import fault_of, optimized_fault
from quantrepro.guest.numbers.lost_signal import LOST, loss
from quantrepro.guest.numbers.measures import relative_error
from quantrepro.guest.numbers.pairing import Pairing, Step
from quantrepro.guest.numbers.step_trial import StepTrial, real_values
from quantrepro.guest.numbers.stepping import (
    Values,
    by_batch,
    by_name,
    freeing,
    outputs_from,
    real_inputs,
)
from quantrepro.guest.numbers.suspects import Suspect, suspects_in
from quantrepro.guest.numbers.tensors import (
    Extent,
    are_floats,
    as_tensors,
    extent_of,
    mean_distance,
    same_shapes,
    sampled,
)
from quantrepro.judge.flaws import Flaw
from quantrepro.judge.observation import Unjudged

LEAST_FAULT, _SURE_FAULT = 2.5, 8.0
"""How many times the cost of correct rounding a fault is."""
_RANDOM = re.compile("Random|Multinomial|Bernoulli")


@dataclass
class Walk:
    limit: float
    """A step is at fault above this many times the cost of correct rounding."""
    faults: list[Flaw] = field(default_factory=list)
    allowed: dict[str, float] = field(default_factory=dict)
    """For each step at fault, how far correct rounding could have moved one of its numbers."""
    mended_error: float | None = None
    """The outputs' relative error with those steps mended, once that has been tried."""
    suspects: list[Suspect] = field(default_factory=list)
    extents: dict[str, Extent] = field(default_factory=dict)
    drifts: dict[str, float] = field(default_factory=dict)
    """Each tensor's relative error, with all that came before it."""
    losses: dict[str, float] = field(default_factory=dict)
    """The share of its variation that each step loses by itself."""
    noises: dict[str, float] = field(default_factory=dict)
    """The least relative error that each step's rounding must be allowed."""
    outputs: list[list[Any]] | None = None
    """The quantized model's, for each batch. It is `None` if the walk did not get there."""
    signal_gone: bool = False
    stopped: str | None = None
    bodies: list[Body] = field(default_factory=list)
    """Those of If, Loop and Scan nodes, which are judged as models of their own."""
    account: Account = field(default_factory=Account)


def walk_through(pairing: Pairing, runs: Runs, thorough: bool) -> Walk:
    """`thorough` is for outputs that are known to be lost, and looks harder for where."""
    batches, given = runs.batches, runs.given
    # In a deep model a fault must outweigh the rounding of all the other steps, up to a point.
    depth = math.sqrt(sum(step.quantizes for step in pairing.steps))
    walk = Walk(min(max(depth, LEAST_FAULT), _SURE_FAULT))
    truth = by_name(batches, pairing.original.inputs)
    held = by_name(pairing.quantized.typed(batches), pairing.original.inputs)
    for name, values in truth.items():
        walk.extents.update({name: extent} if (extent := extent_of(values[:given])) else {})
    for step in freeing(pairing, truth, held):
        try:
            _take_step(walk, pairing, step, truth, held, len(batches), given, thorough)
        except MemoryError:
            raise
        except Exception as error:
            walk.stopped = f"`{step.tensor}` ({step.node.op_type}): {str(error)[:300]}"
            return walk
    with suppress(Exception):  # a sequence's maker may read what has been freed
        walk.outputs = outputs_from(pairing.quantized, held, len(batches))
    return walk


def _take_step(
    walk: Walk,
    pairing: Pairing,
    step: Step,
    truth: Values,
    held: Values,
    count: int,
    given: int,
    thorough: bool,
) -> None:
    name, inputs = step.tensor, step.original.inputs
    feeds = by_batch(held, step.quantized.inputs, count)
    held[step.twin.name] = pairing.quantized.run(step.quantized, feeds)
    if pairing.alone:
        walk.account.skip(step, Unjudged.ALONE)
        values = held[name]
        if _are_numbers(values) and _is_repeatable(step):
            trial = StepTrial(pairing, step, feeds, values, feeds, values)
            walk.faults += filter(None, [optimized_fault(trial, walk.limit, weigh=False)])
            walk.noises[name] = _noise_in(trial)
        return
    true_feeds = by_batch(truth, inputs, count)
    run_float = pairing.original.load(step.original, true_feeds)

    def float_values(values: Mapping[str, Sequence[Any]]) -> list[Any]:
        return [outputs[0] for outputs in run_float(by_batch(values, inputs, count))]

    truth[name] = float_values(truth)
    true = as_tensors(truth[name])
    walk.extents.update({name: extent} if (extent := extent_of(true[:given])) else {})
    actual = real_values(step.twin, as_tensors(held[step.twin.name]), true)
    if not _is_repeatable(step):
        walk.account.skip(step, Unjudged.RANDOM)
        return
    if not (_are_numbers(true) and _are_numbers(actual)):
        walk.account.skip(step, Unjudged.NO_NUMBERS)
        return
    real = real_inputs(pairing, step, held, truth)
    real_feeds = by_batch(real, inputs, count)
    trial = StepTrial(pairing, step, feeds, actual, real_feeds, as_tensors(float_values(real)))

    coarse, lost = _with_rounded_inputs(trial, truth, float_values)
    # Once the signal is gone, the costlier searches would find only what follows from that.
    past_help = thorough and walk.signal_gone
    # What it makes of inputs that are nonsense is no fault. An integer or a flag cannot show NaN.
    shown = [trial.expected] if are_floats(true) else map(as_tensors, real.values())
    if any(are_floats(values) and _has_nan(values) for values in shown):
        walk.account.skip(step, Unjudged.NAN)
    else:
        walk.account.judge(step)
        whole = not _left_to_its_bodies(walk, trial)
        if whole and (fault := _fault_in(trial, walk.limit, not past_help)):
            walk.faults.append(fault)
            walk.allowed[name] = LEAST_FAULT * trial.rounding_cost
    if are_floats(true) and any(value.size for value in true):
        tensors = {n: as_tensors(truth[n]) for n in [name, *inputs]}
        walk.suspects += suspects_in(trial, tensors, coarse, lost, thorough and not past_help)
        walk.losses[name] = math.hypot(lost, trial.error / trial.size if trial.size else 0)
        walk.signal_gone |= lost >= LOST and bool(walk.suspects)
        walk.noises[name] = _noise_in(trial)
        if same_shapes(actual, true):
            rounding = step.twin.rounding if step.twin.rounded or step.twin.exit else None
            pair = [sampled(values) for values in (actual, true)]
            walk.drifts[name] = relative_error(*(map(rounding.clipped, pair) if rounding else pair))


def _left_to_its_bodies(walk: Walk, trial: StepTrial) -> bool:
    """Note the bodies of a step that is an If or a loop, if they can be judged node by node."""
    if not (nodes := control_nodes(trial.step)):
        return False
    if not walk.account.has_handed_over(nodes[1]):  # each of its outputs is a step
        try:
            bodies = bodies_of(trial.pairing, trial.step, trial.feeds, trial.real_feeds)
        except Exception:  # it is then judged as a whole
            return False
        walk.bodies += bodies
        walk.account.hand_over(nodes[1], (body.attribute for body in bodies))
    return True


def _with_rounded_inputs(
    trial: StepTrial, truth: Values, float_values: Callable[[Values], list[Any]]
) -> tuple[Values, float]:
    """Add to the trial what rounding its inputs costs the float model, on that model's own values.

    Return the rounded inputs, and the share of its signal that the step loses by them.
    """
    step, true = trial.step, as_tensors(truth[trial.step.tensor])
    inputs, coarse, clipped = {name: truth[name] for name in step.original.inputs}, {}, {}
    for name, values in inputs.items():
        twin = trial.pairing.twins[name]
        rounding = step.rounds.get(name) or (twin.rounding if twin.rounded else None)
        if rounding and are_floats(values):
            coarse[name] = list(map(rounding.rounded, values))
            clipped[name] = list(map(rounding.clipped, values))
    if not (coarse and same_shapes(result := as_tensors(float_values({**inputs, **coarse})), true)):
        return coarse, 0
    # Clipping is no part of correct rounding, and a wrong range must not excuse its step.
    within = as_tensors(float_values({**inputs, **clipped})) if _differ(clipped, truth) else true
    trial.add_cost(trial.error_of(result, within) if same_shapes(within, true) else 0)
    return coarse, loss(sampled(result), sampled(true)) if are_floats(true) else 0


def _fault_in(trial: StepTrial, limit: float, optimized_too: bool) -> Flaw | None:
    if weighed := trial.error > limit * trial.rounding_cost:
        trial.weigh(trial.error, limit)
    if trial.error > limit * trial.rounding_cost:
        return fault_of(trial, limit)
    return (
        optimized_fault(trial, limit, weigh=not weighed)
        if trial.step.quantizes and optimized_too
        else None
    )


def _noise_in(trial: StepTrial) -> float:
    size = mean_distance(sampled(trial.expected), 0)
    return trial.rounding_cost / size if trial.rounding_cost < size < math.inf else 0


def _is_repeatable(step: Step) -> bool:
    outer = step.original.nodes
    return not any(_RANDOM.search(node.op_type) for node in [*outer, *nodes_within(outer)])


def _differ(some: Values, others: Values) -> bool:
    return any((a != b).any() for name in some for a, b in zip(some[name], others[name]))


def _has_nan(values: Sequence[Any]) -> bool:
    sample = sampled(values)
    return bool((sample != sample).any())


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(hasattr(value, "dtype") and value.dtype.kind in "biuf" for value in values)
