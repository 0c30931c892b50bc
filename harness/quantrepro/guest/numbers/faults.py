"""Whose fault a wrong step is, and what it does in place of its job. Each is found by trying."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Sequence

from quantrepro.guest.models import is_quantized
from quantrepro.guest.numbers.guesses import guesses
from quantrepro.guest.numbers.kernels import saturates, shifted, without_signs
from quantrepro.guest.numbers.network import Network, Node, Piece
from quantrepro.guest.numbers.overflows import (
    error_of_half_scales,
    has_oversized_float_bias,
    saturated_bias,
    useless_scale,
)
from quantrepro.guest.numbers.specified import as_specified
from quantrepro.guest.numbers.step_trial import StepTrial, real_values
from quantrepro.guest.numbers.tensors import as_tensors, mean_distance, sampled
from quantrepro.guest.numbers.weights import stored_weights
from quantrepro.judge.flaws import Cause, Flaw, FlawKind

SATURATES = "With the same weights held as uint8 it is right: this CPU cuts the sums to 16 bits."
_OPTIMIZER_NOISE = 4
"""The optimizer may round an input or a bias that the graph leaves in float."""


def fault_of(trial: StepTrial, limit: float) -> Flaw:
    """Explain a step whose error is over `limit` times the expected quantization error."""
    network, piece, allowed = (
        trial.pairing.quantized,
        trial.step.quantized,
        limit * trial.rounding_cost,
    )
    node = trial.step.node
    flaw = partial(_flaw, trial, _Excess(trial.error, trial.rounding_cost))

    def is_right(values: Sequence[Any]) -> bool:
        return trial.error_of(real_values(trial.step.twin, values, trial.expected)) <= allowed

    if (unsigned := _run_without_signs(trial, piece, False)) and is_right(unsigned):
        return flaw(FlawKind.KERNEL, node, Cause.SATURATION, SATURATES)
    specified = None
    with suppress(Exception):  # a graph that makes no sense has no meaning to compute
        specified = as_specified(network, piece, trial.feeds)
    if specified and is_right(specified):
        said = "Computed as its quantized operators are specified, it is right."
        return flaw(FlawKind.KERNEL, node, None, said)
    if bias := saturated_bias(network, piece):
        said = f"At the scale that it was given, `{bias}` would need more than 32 bits."
        return flaw(FlawKind.QUANTIZER, node, Cause.BIAS_OVERFLOW, said)
    if scale := useless_scale(network, piece):
        said = f"`{scale}` is 0, so nothing is left of what it scales."
        return flaw(FlawKind.QUANTIZER, node, Cause.ZERO_SCALE, said)
    # A kernel's own trouble would hide what the graph does.
    meant = real_values(trial.step.twin, specified, trial.expected) if specified else trial.actual
    meant = as_tensors(meant)
    misapplied = None
    for guess in guesses(trial.step):
        with suppress(Exception):  # most such changes make no valid graph
            original = trial.pairing.original
            values = original.run(original.part(guess.nodes, [trial.step.tensor]), trial.real_feeds)
            values, close = as_tensors(values), min(allowed, trial.error / 3)
            if guess.shows and trial.error_of(meant, values) <= close:
                lost = f"its {guess.part}" if guess.part else "the node"
                said = f"It gives what the float model would if {lost} were lost."
                cause = Cause.PART_LOST if guess.part else Cause.NODE_LOST
                return flaw(FlawKind.QUANTIZER, guess.node, cause, said, guess.part)
            share = _share_of_the_way(trial.expected, values, meant)
            between = [e + share * (v - e) for e, v in zip(trial.expected, values)]
            if guess.part and trial.error_of(meant, between) <= close:
                misapplied = misapplied or guess
    if misapplied:
        said = "All of the error lies in the part of the result that this decides."
        return flaw(
            FlawKind.QUANTIZER, misapplied.node, Cause.PART_MISAPPLIED, said, misapplied.part
        )
    coarseness = error_of_half_scales(network, piece)
    if coarseness and trial.error <= coarseness * abs(sampled(trial.expected)).max(initial=0):
        said = "It is under 6.1e-05, where float16 keeps few digits or none."
        return flaw(FlawKind.QUANTIZER, node, Cause.SCALE_UNDERFLOW, said)
    if specified or not any(map(is_quantized, piece.nodes)):
        said = "The quantized graph is wrong as it is written, whatever kernel runs it."
        return flaw(FlawKind.QUANTIZER, node, None, said)
    return flaw(FlawKind.UNKNOWN, node, None, "")


def optimized_fault(trial: StepTrial, limit: float, weigh: bool) -> Flaw | None:
    """Run a step with graph optimization on and off, and explain a difference that is a fault."""
    step, network, feeds = trial.step, trial.pairing.quantized, trial.feeds
    piece = network.piece([step.twin.exit or step.twin.name], set(step.quantized.inputs))
    if not (any(map(is_quantized, piece.nodes)) and len(piece.nodes) > 1 and piece.inputs):
        return None

    def real(values: Sequence[Any]) -> Sequence[Any]:
        return real_values(step.twin, as_tensors(values), trial.expected)

    plain = trial.actual if piece.outputs == [step.twin.name] else real(network.run(piece, feeds))

    def rounding_cost() -> float:
        return max(trial.rounding_cost, _OPTIMIZER_NOISE * trial.floor)

    def is_right(values: Sequence[Any] | None) -> bool:
        return bool(values and not trial.error_of(real(values), plain) > limit * rounding_cost())

    try:
        fused = network.run(piece, feeds, optimize=True)
    except Exception:  # the whole model loads, so this is for want of the nodes around it
        return None
    error = trial.error_of(real(fused), plain)
    if weigh and not is_right(fused):
        trial.weigh(error, limit)
    if not is_right(fused) and _has_wide_inputs(trial):
        trial.weigh(error, limit, replace(step, inner_bits=step.inner_bits or 8))
    if is_right(fused):
        return None
    flaw = partial(_flaw, trial, _Excess(error, rounding_cost(), optimized=True))
    if is_right(_run_without_signs(trial, piece, True)):
        return flaw(FlawKind.KERNEL, step.node, Cause.SATURATION, SATURATES)
    with suppress(Exception):  # not every release can save what it optimized, or read it back
        saved = network.path.with_name("quantrepro-optimized.onnx")
        network.load(piece, feeds, optimize=True, optimized=saved, shaped=True)
        optimized = Network(saved, runtime=network.runtime)
        whole = optimized.piece(piece.outputs)
        if not is_right(optimized.run(whole, feeds)) and is_right(
            as_specified(optimized, whole, feeds)
        ):
            said = "The optimized graph is right as it is specified, and its kernel is not."
            return flaw(FlawKind.KERNEL, step.node, None, said)
    cause, said = optimizers_cause(real(fused), plain), "With the optimizer off it is right."
    cause = bias_as_cause(network, piece) or cause
    return flaw(FlawKind.OPTIMIZER, step.node, cause, said)


def _has_wide_inputs(trial: StepTrial) -> bool:
    """Whether it may become a MatMulNBits, which by default rounds a wide input to 8 bits."""
    pairing, step = trial.pairing, trial.step
    narrow = any(each.bits <= 8 for each in stored_weights(pairing.quantized, step.quantized))
    roundings = [pairing.twins[name].rounding for name in step.original.inputs]
    return narrow and not pairing.alone and all(not each or each.bits > 8 for each in roundings)


def optimizers_cause(optimized: Sequence[Any], plain: Sequence[Any]) -> Cause | None:
    """Return what the optimizer did to some values, if it is something that has a name."""
    got, wanted = sampled(optimized), sampled(plain)
    clamped = (
        got.size == wanted.size
        and got.any()  # many faults leave nothing but zeros
        and mean_distance(got, wanted.clip(0)) < mean_distance(got, wanted) / 10
    )
    return Cause.NEGATIVES_LOST if clamped else None


def bias_as_cause(network: Network, piece: Piece) -> Cause | None:
    """Return why the optimizer spoils a piece, if it can be that it makes a bias an integer."""
    return Cause.FLOAT_BIAS_OVERFLOW if has_oversized_float_bias(network, piece) else None


def _share_of_the_way(start: Sequence[Any], end: Sequence[Any], point: Sequence[Any]) -> float:
    """Return how far along the line from `start` to `end` the nearest place to `point` is."""
    origin = sampled(start)
    line, offset = sampled(end) - origin, sampled(point) - origin
    return float(line @ offset / (line @ line))


class _Excess(NamedTuple):
    """A step's error, beside its expected quantization error."""

    error: float
    expected: float
    optimized: bool = False

    @property
    def times(self) -> float | None:
        ratio = self.error / self.expected if self.expected else float("inf")
        return round(float(ratio), 1) if ratio < 1000 else None

    def __str__(self) -> str:
        when = ", once the graph is optimized" if self.optimized else ""
        if not self.error < float("inf"):
            return (
                f"Its result has another shape than the float operator's, or is not finite{when}."
            )
        times = "over 1,000" if self.times is None else f"{self.times:.{int(self.times < 10)}f}"
        return (
            f"On its own real inputs, it has {times} times the expected quantization error{when}."
        )


def _flaw(
    trial: StepTrial,
    excess: _Excess,
    kind: FlawKind,
    node: Node,
    cause: Cause | None,
    said: str,
    part: str = "",
) -> Flaw:
    nodes = {each.name: each.op_type for each in (node, trial.step.node)}
    places = tuple(nodes), tuple(nodes.values())
    evidence = f"{excess} {said}".strip()
    return Flaw(kind, node.op_type, cause, trial.step.tensor, evidence, *places, part, excess.times)


def _run_without_signs(trial: StepTrial, piece: Piece, optimize: bool) -> list[Any] | None:
    """Return a product's values with uint8 in place of int8, where that could make a difference."""
    network = trial.pairing.quantized
    if not (unsigned := without_signs(network, piece)):
        return None
    piece, weights = unsigned
    with suppress(Exception):  # the release may have no kernel for these types
        feeds = [
            {name: shifted(v) if v.dtype == "int8" else v for name, v in batch.items()}
            for batch in trial.feeds
        ]
        values = network.run(piece, feeds, weights=weights, optimize=optimize)
        stored = trial.step.twin.stored
        if saturates(network):
            return [shifted(value) for value in values] if stored and stored.signed else values
    return None
