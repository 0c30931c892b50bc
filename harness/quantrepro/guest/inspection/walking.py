"""Running both models a step at a time. A tensor is freed once its last reader has run."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import Any, Collection, Dict, Iterator, List, Mapping, Sequence

from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.inspection.comparing import StepTrial, real_values
from quantrepro.guest.inspection.faults import fault_of, optimized_fault
from quantrepro.guest.inspection.network import Feeds, subgraphs_of
from quantrepro.guest.inspection.pairing import Pairing, Step
from quantrepro.guest.inspection.rounding import Rounding
from quantrepro.guest.inspection.suspects import Suspect, suspects_in
from quantrepro.guest.inspection.tensors import (
    Extent,
    are_floats,
    extent_of,
    mean_distance,
    same_shapes,
    sampled,
)
from quantrepro.guest.inspection.yardstick import with_honest_rounding
from quantrepro.judge.comparison import relative_error
from quantrepro.judge.observation import Flaw
from quantrepro.judge.signal import loss

Values = Dict[str, List[Any]]
"""For each tensor, its value in each batch."""

LEAST_FAULT, _SURE_FAULT = 2.5, 8.0
"""How many times the cost of honest rounding a fault is."""
_RANDOM = re.compile("Random|Multinomial|Bernoulli")


@dataclass
class Walk:
    limit: float
    """A step is at fault above this many times the cost of honest rounding."""
    faults: list[Flaw] = field(default_factory=list)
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
    stopped: str | None = None


def walk_through(pairing: Pairing, batches: Feeds, given: int, thorough: bool) -> Walk:
    """The first `given` batches are the user's. `thorough` looks harder for a collapse."""
    # In a deep model a fault must outweigh the rounding of all the other steps, up to a point.
    depth = math.sqrt(sum(step.quantizes for step in pairing.steps))
    walk = Walk(min(max(depth, LEAST_FAULT), _SURE_FAULT))
    truth = _by_name(batches, pairing.original.inputs)
    held = _by_name(pairing.quantized.typed(batches), pairing.original.inputs)
    for name, values in truth.items():
        walk.extents.update({name: extent} if (extent := extent_of(values[:given])) else {})
    for step in _freeing(pairing, truth, held):
        try:
            _take_step(walk, pairing, step, truth, held, len(batches), given, thorough)
        except MemoryError:
            raise
        except Exception as error:
            walk.stopped = f"{step.node.op_type} `{step.tensor}` ({error})"
            return walk
    twins = [pairing.twins.get(name) for name in pairing.original.outputs]
    if all(twin and twin.name in held for twin in twins):
        walk.outputs = [list(each) for each in zip(*(held[twin.name] for twin in twins if twin))]
    return walk


def float_extents(pairing: Pairing, batches: Feeds) -> dict[str, Extent]:
    """Return what a walk would find of the float model's tensors, without the rest of its work."""
    truth = _by_name(batches, pairing.original.inputs)
    extents = {name: extent_of(values) for name, values in truth.items()}
    for step in _freeing(pairing, truth, {}):
        feeds = _by_batch(truth, step.original.inputs, len(batches))
        truth[step.tensor] = pairing.original.run(step.original, feeds)
        extents[step.tensor] = extent_of(truth[step.tensor]) if step.twin.rounding else None
    return {name: extent for name, extent in extents.items() if extent}


def simulated(pairing: Pairing, batches: Feeds, suspects: Sequence[Suspect]) -> list[list[Any]]:
    """Return the float model's outputs with nothing rounded but what is suspected."""
    tensors = {suspect.tensor for suspect in suspects if not suspect.weight}
    weighted = {suspect.victim for suspect in suspects if suspect.weight}
    network, truth = pairing.original, _by_name(batches, pairing.original.inputs)
    for name in tensors.intersection(truth):
        truth[name] = _rounded(truth[name], pairing.twins[name].rounding)
    for step in _freeing(pairing, truth, {}):
        feeds, name = _by_batch(truth, step.original.inputs, len(batches)), step.tensor
        values = with_honest_rounding(pairing, step, feeds, 0) if name in weighted else None
        values = values or network.run(step.original, feeds)
        truth[name] = _rounded(values, step.twin.rounding if name in tensors else None)
    left = [name for name in network.outputs if name not in truth]  # sequences and maps
    if left:
        piece = network.piece(left, truth)
        feeds = _by_batch(truth, piece.inputs, len(batches))
        truth.update(zip(left, map(list, zip(*network.load(piece, feeds)(feeds)))))
    return [list(each) for each in zip(*(truth[name] for name in network.outputs))]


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
    name, twins, inputs = step.tensor, pairing.twins, step.original.inputs
    feeds = _by_batch(held, step.quantized.inputs, count)
    held[step.twin.name] = pairing.quantized.run(step.quantized, feeds)
    if pairing.original is pairing.quantized:
        values = held[name]
        if _are_numbers(values) and _is_repeatable(step):
            trial = StepTrial(pairing, step, feeds, values, feeds, values)
            walk.faults += filter(None, [optimized_fault(trial, walk.limit, weigh=False)])
            walk.noises[name] = _noise_in(trial)
        return
    true_feeds = _by_batch(truth, inputs, count)
    run_float = pairing.original.load(step.original, true_feeds)

    def float_values(values: Mapping[str, Sequence[Any]]) -> list[Any]:
        return [outputs[0] for outputs in run_float(_by_batch(values, inputs, count))]

    true = truth[name] = float_values(truth)
    walk.extents.update({name: extent} if (extent := extent_of(true[:given])) else {})
    actual = real_values(step.twin, held[step.twin.name], true)
    if not (_are_numbers(true) and _are_numbers(actual) and _is_repeatable(step)):
        return
    real = {n: real_values(twins[n], held[twins[n].name], truth[n]) for n in inputs}
    real = {n: _rounded(values, step.rounds.get(n)) for n, values in real.items()}
    real_feeds = _by_batch(real, inputs, count)
    trial = StepTrial(pairing, step, feeds, actual, real_feeds, float_values(real))

    # What the rounding of its inputs costs is measured on the float model's own values.
    roundings = {n: step.rounds.get(n) or (twins[n].rounded and twins[n].rounding) for n in inputs}
    coarse = {n: _rounded(truth[n], r) for n, r in roundings.items() if r and are_floats(truth[n])}
    from_coarse = float_values({**{n: truth[n] for n in inputs}, **coarse}) if coarse else true
    lost = 0.0
    if coarse and same_shapes(from_coarse, true):
        trial.add_cost(trial.error_of(from_coarse, true))
        lost = loss(sampled(from_coarse), sampled(true)) if are_floats(true) else 0

    weighed = trial.error > walk.limit * trial.honest
    if weighed:
        trial.weigh(trial.error, walk.limit)
    if trial.error > walk.limit * trial.honest:
        walk.faults += filter(None, [fault_of(trial, walk.limit)])
    elif step.quantizes:
        walk.faults += filter(None, [optimized_fault(trial, walk.limit, weigh=not weighed)])
    if are_floats(true) and any(value.size for value in true):
        walk.suspects += suspects_in(trial, truth, coarse, lost, thorough)
        walk.losses[name] = math.hypot(lost, trial.error / trial.size if trial.size else 0)
        walk.noises[name] = _noise_in(trial)
        if same_shapes(actual, true):
            rounding = step.twin.rounding if step.twin.rounded or step.twin.exit else None
            pair = [sampled(values) for values in (actual, true)]
            walk.drifts[name] = relative_error(*(map(rounding.clipped, pair) if rounding else pair))


def _noise_in(trial: StepTrial) -> float:
    size = mean_distance(sampled(trial.expected), 0)
    return trial.honest / size if trial.honest < size < math.inf else 0


def _freeing(pairing: Pairing, truth: Values, held: Values) -> Iterator[Step]:
    """Yield the steps, and after each drop the values that no later one reads."""
    original, twins = pairing.original, pairing.twins
    last: dict[str, int] = {}
    for number, step in enumerate(pairing.steps):
        read = [*step.original.inputs, *(pairing.paired[name] for name in step.quantized.inputs)]
        last.update(dict.fromkeys([step.tensor, *read], number))
    unpaired = [name for name in original.outputs if name not in twins]
    kept = {*original.outputs, *original.piece(unpaired, twins).inputs}
    done: dict[int, list[str]] = {}
    for name in last.keys() - kept:
        done.setdefault(last[name], []).append(name)
    for number, step in enumerate(pairing.steps):
        yield step
        for name in done.get(number, ()):
            truth.pop(name, None)
            held.pop(twins[name].name, None)


def _is_repeatable(step: Step) -> bool:
    outer = step.original.nodes
    inner = [each for node in outer for body in subgraphs_of(node) for each in nodes_of(body)]
    return not any(_RANDOM.search(node.op_type) for node in [*outer, *inner])


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(hasattr(value, "dtype") and value.dtype.kind in "biuf" for value in values)


def _rounded(values: Sequence[Any], rounding: Rounding | None) -> list[Any]:
    return list(map(rounding.rounded, values) if rounding and are_floats(values) else values)


def _by_name(batches: Feeds, names: Collection[str]) -> Values:
    return {name: [batch[name] for batch in batches] for name in names}


def _by_batch(values: Mapping[str, Sequence[Any]], names: Sequence[str], count: int) -> Feeds:
    return [{name: values[name][number] for name in names} for number in range(count)]
