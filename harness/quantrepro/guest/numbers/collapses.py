"""Which suspects are a collapse, and what set their range.

The float model is run again with nothing rounded but the suspects. They count if that alone does
the harm that the quantized model shows.
"""

from __future__ import annotations

import math
from typing import Sequence

from quantrepro.guest.models import names_read_by
from quantrepro.guest.numbers.budget import Runs
from quantrepro.guest.numbers.closeness import LARGEST_PROBABILITY, Closeness
from quantrepro.guest.numbers.lost_signal import loss
from quantrepro.guest.numbers.network import Node
from quantrepro.guest.numbers.output_kinds import moved_into
from quantrepro.guest.numbers.pairing import Pairing
from quantrepro.guest.numbers.ranges import is_often_exceeded
from quantrepro.guest.numbers.reruns import simulated
from quantrepro.guest.numbers.rounding import Grid, NarrowFloat
from quantrepro.guest.numbers.suspects import Suspect
from quantrepro.guest.numbers.tensors import Extent, clamp_after, extent_of
from quantrepro.guest.numbers.walking import Walk
from quantrepro.judge.flaws import Cause, Flaw, FlawKind

_LIKELIEST_FIRST = (
    *(
        Cause.MASK,
        Cause.SHARED_RANGE,
        Cause.OVERFLOW,
        Cause.OUT_OF_RANGE,
        Cause.OFFSET,
        Cause.WIDE_RANGE,
        Cause.UNDERFLOW,
    ),
    *(Cause.OUTLIERS, Cause.WEIGHT_SCALE),
)

_NOTICEABLE, _HARMFUL = 0.05, 0.25
"""Shares of an output's variation."""
_LEAST_MASK = 99
"""Swin masks with -100, and most models with far less."""
_MOST_SIMULATIONS = 3
_FARTHEST_TRACED = 16


def confirmed_collapse(pairing: Pairing, walk: Walk, runs: Runs, real: Closeness) -> Flaw | None:
    if plain := [each for each in walk.suspects if _shows_in_an_output(pairing, walk, runs, each)]:
        return _collapse(pairing, walk, _cause_of(pairing, walk, plain[0]), plain)
    if real.severity < _NOTICEABLE:
        return None
    groups: dict[Cause, list[Suspect]] = {}
    for suspect in walk.suspects:
        groups.setdefault(_cause_of(pairing, walk, suspect), []).append(suspect)
    # Any calibration misses a stray large value. That counts only if it ruins the outputs.
    if not (
        real.lost or any(_clips_many(pairing, walk, s) for s in groups.get(Cause.OUT_OF_RANGE, ()))
    ):
        groups.pop(Cause.OUT_OF_RANGE, None)
    causes = [cause for cause in _LIKELIEST_FIRST if cause in groups]
    for cause in causes[:_MOST_SIMULATIONS]:
        try:
            alone = runs.closeness(simulated(pairing, runs.batches, groups[cause]))
        except MemoryError:
            raise
        except Exception:  # where a shape follows from the numbers, rounding can make it invalid
            continue
        harm = min(alone.severity, real.severity)
        # Most tensors of a trained model have a few large values, and most weights too.
        least = _HARMFUL if cause in (Cause.OUTLIERS, Cause.WEIGHT_SCALE) else _NOTICEABLE
        if harm >= max(least, min(real.severity / 2, _HARMFUL)):
            return _collapse(pairing, walk, cause, groups[cause])
    return None


def accumulated_collapse(pairing: Pairing, walk: Walk) -> Flaw:
    """Describe outputs that are lost though no step is wrong, and no one range is to blame."""
    steps = {step.tensor: step for step in pairing.steps}
    worst = sorted(walk.losses, key=lambda name: -walk.losses[name])[:3]
    worst = [name for name in worst if walk.losses[name] >= walk.losses[worst[0]] / 2]
    nodes = [steps[name].node for name in worst]
    said = "No step is wrong, and no one range is to blame."
    said += f" The step that loses most is `{worst[0]}`: {min(walk.losses[worst[0]], 1):.0%}."
    names, operators = tuple(n.name for n in nodes), tuple(n.op_type for n in nodes)
    return Flaw(FlawKind.COLLAPSE, operators[0], Cause.ADDS_UP, worst[0], said, names, operators)


def _shows_in_an_output(pairing: Pairing, walk: Walk, runs: Runs, suspect: Suspect) -> bool:
    """Whether a lost input of a Concat is moved into an output, however small a part of it."""
    if not (suspect.part and (extent := walk.extents.get(suspect.tensor))):
        return False
    kinds = [k for k in runs.kinds if suspect.tensor in moved_into(pairing.original, k.name)]
    return any(not kind.probabilities or extent.largest > LARGEST_PROBABILITY for kind in kinds)


def _clips_many(pairing: Pairing, walk: Walk, suspect: Suspect) -> bool:
    name, grid = suspect.tensor, pairing.twins[suspect.tensor].rounding
    return isinstance(grid, Grid) and is_often_exceeded(pairing, name, walk.extents[name], grid)


def _cause_of(pairing: Pairing, walk: Walk, suspect: Suspect) -> Cause:
    import numpy as np

    if suspect.weight:
        return Cause.WEIGHT_SCALE
    network, rounding = pairing.original, pairing.twins[suspect.tensor].rounding
    if not (extent := walk.extents.get(suspect.tensor)):
        return Cause.OUTLIERS
    sample = extent.sample[np.isfinite(extent.sample)].clip(*clamp_after(network, suspect.tensor))
    if isinstance(rounding, NarrowFloat):
        if extent.largest > rounding.largest:
            return Cause.OVERFLOW
        return Cause.UNDERFLOW if extent.largest < 8 * rounding.finest else Cause.OFFSET
    # The range may come from padding that these very batches do not have.
    low = min(extent.low, rounding.range[0] if isinstance(rounding, Grid) else 0)
    scores = np.abs(sample[sample > low / 2]).max(initial=0)
    readers = [node.op_type for node in network.consumers.get(suspect.tensor, [])]
    if "Softmax" in readers and -low > max(8 * scores, _LEAST_MASK) and scores:
        return Cause.MASK
    if isinstance(rounding, Grid) and loss(rounding.clipped(sample), sample) >= _HARMFUL:
        return Cause.OUT_OF_RANGE
    makers = [network.producers.get(name) for name in _range_setters(pairing, walk, suspect.tensor)]
    if isinstance(rounding, Grid) and max(map(abs, rounding.range)) > 8 * extent.largest:
        return Cause.WIDE_RANGE
    if any(node and node.op_type == "Concat" for node in makers):
        return Cause.SHARED_RANGE
    return Cause.OFFSET if abs(sample.mean()) > 8 * sample.std() else Cause.OUTLIERS


def _range_setters(pairing: Pairing, walk: Walk, tensor: str) -> list[str]:
    """Follow a tensor's largest values back to where they come from, starting with itself."""
    network, found = pairing.original, [tensor]
    while (node := network.producers.get(found[-1])) and len(found) < _FARTHEST_TRACED:
        own = _extent(pairing, walk, found[-1])
        sizes = {n: e.largest for n in names_read_by(node) if (e := _extent(pairing, walk, n))}
        largest = max(sizes, key=sizes.__getitem__, default=None)
        if not (own and largest and sizes[largest] >= own.largest / 2):
            break
        found.append(largest)
    return found


def _extent(pairing: Pairing, walk: Walk, name: str) -> Extent | None:
    network = pairing.original
    return extent_of([network.array(name)]) if name in network.weights else walk.extents.get(name)


def _collapse(pairing: Pairing, walk: Walk, cause: Cause, suspects: Sequence[Suspect]) -> Flaw:
    network, first = pairing.original, suspects[0]
    steps = {step.tensor: step for step in pairing.steps}
    nodes: dict[str, Node] = {}
    for suspect in suspects:
        own = [steps[suspect.victim].node]
        if not suspect.weight:
            own += network.consumers.get(suspect.tensor, [])
            # Those that only move the numbers on have the same range, and the same loss.
            for name in _range_setters(pairing, walk, suspect.tensor):
                own += filter(None, [network.producers.get(name)])
                if len([n for n in own[-1].input if n in walk.extents]) != 1:
                    break
        nodes.update((node.output[0], node) for node in own)
    operator = {Cause.MASK: "Softmax", Cause.SHARED_RANGE: "Concat"}.get(
        cause, steps[first.victim].node.op_type
    )
    count = len({suspect.tensor for suspect in suspects}) - 1
    others = f" The same goes for {count} more tensor{'s' * (count > 1)}." if count else ""
    evidence = f"{first.what}. {_what_set_the_range(pairing, walk, first)}{others}"
    names = tuple(node.name for node in nodes.values())
    operators = tuple(node.op_type for node in nodes.values())
    return Flaw(FlawKind.COLLAPSE, operator, cause, first.tensor, evidence, names, operators)


def _what_set_the_range(pairing: Pairing, walk: Walk, suspect: Suspect) -> str:
    network, name = pairing.original, suspect.tensor
    if not (extent := _extent(pairing, walk, name)):
        return ""
    said = f"`{name}` runs from {extent.low:.3g} to {extent.high:.3g}"
    rounding = None if suspect.weight else pairing.twins[name].rounding
    if isinstance(rounding, Grid) and math.isfinite(rounding.scale):
        low, high = rounding.range
        said += f", and is rounded in steps of {rounding.scale:.2g} from {low:.3g} to {high:.3g}"
    if suspect.part and (part := walk.extents.get(suspect.part)):
        said += f", while `{suspect.part}` runs from {part.low:.2g} to {part.high:.2g}"
    if not (setters := _range_setters(pairing, walk, name)[1:]):
        return f"{said}."

    def described(name: str) -> str:
        node = network.producers.get(name)
        what = node.op_type if node else "a constant" if name in network.weights else "an input"
        return f"`{name}` ({what})"

    through = f", through {described(setters[0])}" if setters[1:] else ""
    return f"{said}. Its largest values come from {described(setters[-1])}{through}."
