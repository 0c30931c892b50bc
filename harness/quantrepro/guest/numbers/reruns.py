"""Further runs of the steps, each of which answers one question that the walk has left."""

from __future__ import annotations

from typing import Mapping, Sequence

from quantrepro.guest.numbers.network import Feeds
from quantrepro.guest.numbers.pairing import Pairing
from quantrepro.guest.numbers.step_trial import real_values
from quantrepro.guest.numbers.stepping import (
    all_rounded,
    by_batch,
    by_name,
    freeing,
    outputs_from,
    real_inputs,
)
from quantrepro.guest.numbers.suspects import Suspect
from quantrepro.guest.numbers.tensors import Extent, extent_of
from quantrepro.guest.numbers.yardstick import with_correct_rounding
from quantrepro.guest.outputs import Outputs


def float_extents(pairing: Pairing, batches: Feeds) -> dict[str, Extent]:
    """Return what a walk would find of the float model's tensors, without the rest of its work."""
    truth = by_name(batches, pairing.original.inputs)
    extents = {name: extent_of(values) for name, values in truth.items()}
    for step in freeing(pairing, truth, {}):
        feeds = by_batch(truth, step.original.inputs, len(batches))
        truth[step.tensor] = pairing.original.run(step.original, feeds)
        extents[step.tensor] = extent_of(truth[step.tensor]) if step.twin.rounding else None
    return {name: extent for name, extent in extents.items() if extent}


def simulated(pairing: Pairing, batches: Feeds, suspects: Sequence[Suspect]) -> Outputs:
    """Return the float model's outputs with nothing rounded but what is suspected."""
    tensors = {suspect.tensor for suspect in suspects if not suspect.weight}
    weighted = {suspect.victim for suspect in suspects if suspect.weight}
    network, truth = pairing.original, by_name(batches, pairing.original.inputs)
    for name in tensors.intersection(truth):
        truth[name] = all_rounded(truth[name], pairing.twins[name].rounding)
    for step in freeing(pairing, truth, {}):
        feeds, name = by_batch(truth, step.original.inputs, len(batches)), step.tensor
        values = with_correct_rounding(pairing, step, feeds, 0) if name in weighted else None
        values = values or network.run(step.original, feeds)
        truth[name] = all_rounded(values, step.twin.rounding if name in tensors else None)
    return outputs_from(network, truth, len(batches))


def healed(pairing: Pairing, batches: Feeds, allowed: Mapping[str, float]) -> Outputs:
    """Return the quantized model's outputs with some tensors mended.

    Each of their numbers that errs by more than is `allowed` is replaced by the float nodes'.
    """
    import numpy as np

    original, quantized, count = pairing.original, pairing.quantized, len(batches)
    truth = by_name(batches, original.inputs)
    held = by_name(quantized.typed(batches), original.inputs)
    for step in freeing(pairing, truth, held):
        inputs, stored = step.original.inputs, step.twin.stored
        truth[step.tensor] = original.run(step.original, by_batch(truth, inputs, count))
        values = quantized.run(step.quantized, by_batch(held, step.quantized.inputs, count))
        if step.tensor in allowed:
            feeds = by_batch(real_inputs(pairing, step, held, truth), inputs, count)
            right, dtype = original.run(step.original, feeds), values[0].dtype
            real = real_values(step.twin, values, right)
            for number, (got, wanted) in enumerate(zip(real, right)):
                mended = stored.levels(wanted, dtype) if stored else wanted.astype(dtype)
                close = np.abs(got.astype(float) - wanted) <= allowed[step.tensor]
                values[number] = np.where(close, values[number], mended)
        held[step.twin.name] = values
    return outputs_from(quantized, held, count)
