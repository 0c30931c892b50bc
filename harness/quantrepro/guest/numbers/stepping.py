"""Holding tensors from one step to the next. Each is freed once its last reader has run."""

from __future__ import annotations

from typing import Any, Collection, Dict, Iterator, List, Mapping, Sequence

from quantrepro.guest.numbers.network import Feeds, Network
from quantrepro.guest.numbers.pairing import Pairing, Step
from quantrepro.guest.numbers.rounding import Rounding
from quantrepro.guest.numbers.step_trial import real_values
from quantrepro.guest.numbers.tensors import are_floats

Values = Dict[str, List[Any]]
"""For each tensor, its value in each batch."""


def freeing(pairing: Pairing, truth: Values, held: Values) -> Iterator[Step]:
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


def outputs_from(network: Network, known: Values, count: int) -> list[list[Any]]:
    """Return a model's outputs for each batch. Maps and sequences have no step, and run here."""
    if left := [name for name in network.outputs if name not in known]:
        piece = network.piece(left, known)
        feeds = by_batch(known, piece.inputs, count)
        known.update(zip(left, map(list, zip(*network.load(piece, feeds)(feeds)))))
    return [list(each) for each in zip(*(known[name] for name in network.outputs))]


def all_rounded(values: Sequence[Any], rounding: Rounding | None) -> list[Any]:
    return list(map(rounding.rounded, values) if rounding and are_floats(values) else values)


def by_name(batches: Feeds, names: Collection[str]) -> Values:
    return {name: [batch[name] for batch in batches] for name in names}


def by_batch(values: Mapping[str, Sequence[Any]], names: Sequence[str], count: int) -> Feeds:
    return [{name: values[name][number] for name in names} for number in range(count)]


def real_inputs(pairing: Pairing, step: Step, held: Values, truth: Values) -> Values:
    """Return the numbers that a step gets in the quantized model, for the float model's nodes."""
    twins = {name: pairing.twins[name] for name in step.original.inputs}
    real = {name: real_values(twin, held[twin.name], truth[name]) for name, twin in twins.items()}
    return {name: all_rounded(values, step.rounds.get(name)) for name, values in real.items()}
