"""Tensors that look as if rounding had taken their signal. `collapses` finds out if it matters."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from quantrepro.guest.numbers.lost_signal import FEWEST_IN_A_PART, LOST, is_crushed, loss, lost_part
from quantrepro.guest.numbers.measures import relative_error
from quantrepro.guest.numbers.rounding import HALF, Rounding
from quantrepro.guest.numbers.step_trial import StepTrial
from quantrepro.guest.numbers.tensors import are_floats, clamp_after, same_shapes, sampled
from quantrepro.guest.numbers.weights import stored_weights

_HURT = 0.25
"""The share of its variation that a step loses, at which its inputs are looked at."""
_ENOUGH_SEARCHED, _MOST_SEARCHED = 20_000, 1_000_000
"""Numbers among which a lost column is looked for: from several batches, and from one."""


class Suspect(NamedTuple):
    tensor: str
    victim: str
    """The tensor in which the loss shows: this one, or one that is computed from it."""
    what: str
    """What was lost, as the start of a sentence."""
    weight: bool = False
    part: str | None = None
    """The input of a Concat that was lost."""


def suspects_in(
    trial: StepTrial,
    truth: Mapping[str, Sequence[Any]],
    coarse: Mapping[str, Sequence[Any]],
    lost: float,
    thorough: bool,
) -> Iterator[Suspect]:
    """`coarse` are the step's rounded inputs, through which it has `lost` a share of its signal."""
    step, twins, name = trial.step, trial.pairing.twins, trial.step.tensor
    for source, rounded in coarse.items() if lost >= _HURT else ():
        rounding = step.rounds.get(source) or twins[source].rounding
        if rounding and _is_cramped(rounding, truth[source], rounded):
            share = f"{lost:.0%}" if lost < 1 else "all"
            what = f"Rounding `{source}` costs `{name}` ({step.node.op_type}) {share} of its signal"
            yield Suspect(source, name, what)
    if step.twin.rounding:
        yield from _lost_in_itself(trial, step.twin.rounding, truth, thorough)
    if thorough or trial.error >= _HURT * trial.size:
        yield from _lost_weights(trial)


def _is_cramped(rounding: Rounding, values: Sequence[Any], rounded: Sequence[Any]) -> bool:
    """Whether a range, and not just a small number of levels, is why rounding hurts."""
    import numpy as np

    sample = sampled(values)
    if not np.isfinite(sample).all() or loss(rounding.clipped(sample), sample) >= _HURT:
        return True
    step = float(np.max(rounding.steps(sample), initial=0))
    few = _few_batches(values)
    return is_crushed(sample, step) or bool(lost_part(rounded[:few], values[:few]))


def _lost_in_itself(
    trial: StepTrial, rounding: Rounding, truth: Mapping[str, Sequence[Any]], thorough: bool
) -> Iterator[Suspect]:
    import numpy as np

    name, node = trial.step.tensor, trial.step.original.nodes[-1]
    limits, values = clamp_after(trial.pairing.original, name), truth[name]
    whole = sampled(values)

    def is_lost(part: Sequence[Any]) -> bool:
        numbers = np.clip(sampled(part), *limits)
        # A range that is taken from the batch is taken from all of it.
        rounded = rounding.rounded(np.append(numbers, [whole.min(), whole.max()]))[:-2]
        # A part that hardly varies, and keeps its level, has had nothing to lose.
        harmed = part is values or relative_error(rounded, numbers) >= _HURT / 2
        return len(numbers) >= FEWEST_IN_A_PART and loss(rounded, numbers) >= LOST and harmed

    parts = [n for n in node.input if n in truth] if node.op_type == "Concat" else []
    if rounding == HALF and HALF.largest < np.abs(whole).max() < np.inf:
        overflows = (
            not np.isfinite(sampled(trial.actual)).all() or name in trial.pairing.original.outputs
        )
        yield from [Suspect(name, name, f"`{name}` overflows")] if overflows else []
    elif is_lost(values):
        yield Suspect(name, name, f"Rounding leaves nothing of `{name}`")
    elif lost := next((part for part in parts if is_lost(truth[part])), None):
        yield Suspect(name, name, f"In `{name}`, rounding leaves nothing of `{lost}`", part=lost)
    elif thorough and (few := values[: _few_batches(values)]):
        few = [np.clip(value, *limits) for value in few]
        if part := lost_part(list(map(rounding.rounded, few)), few):
            yield Suspect(name, name, f"In `{name}`, rounding leaves nothing of {part}")


def _lost_weights(trial: StepTrial) -> Iterator[Suspect]:
    network, step = trial.pairing.original, trial.step
    stored = stored_weights(trial.pairing.quantized, step.quantized)
    single = [each for each in stored if each.scales is None or each.scales.size == 1]
    weights = [
        n for n in step.original.weights if len(getattr(network.weights.get(n), "dims", ())) > 1
    ]
    if not (single and weights and same_shapes(trial.actual, trial.expected)):
        return
    values, few = network.array(weights[0]), _few_batches(trial.expected)
    if not (are_floats([values]) and values.size):
        return
    level = float(abs(values).max()) / 2 ** (single[0].bits - 1)
    part = lost_part(trial.actual[:few], trial.expected[:few])
    if part or (trial.error >= _HURT * trial.size and is_crushed(sampled([values]), level)):
        what = f"leaves nothing of {part} of" if part else "takes much of the signal from"
        what = f"Rounding the weight `{weights[0]}` {what} `{step.tensor}`"
        yield Suspect(weights[0], step.tensor, what, weight=True)


def _few_batches(values: Sequence[Any]) -> int:
    size = max(1, values[0].size)
    return max(_ENOUGH_SEARCHED // size, int(size <= _MOST_SEARCHED))
