"""Whose fault a wrong step is, and what it does in place of its job. Each is found by trying."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, Sequence

from quantrepro.guest.inspection.comparing import StepTrial, real_values
from quantrepro.guest.inspection.guesses import THE_NODE, guesses
from quantrepro.guest.inspection.kernels import as_specified, saturates, shifted, without_signs
from quantrepro.guest.inspection.network import Network, Node, Piece
from quantrepro.guest.inspection.overflows import (
    error_of_half_scales,
    has_oversized_float_bias,
    saturated_bias,
    useless_scale,
)
from quantrepro.guest.inspection.tensors import as_tensors, mean_distance, sampled
from quantrepro.guest.inspection.weights import stored_weights
from quantrepro.guest.models import is_quantized
from quantrepro.judge.observation import KERNEL, OPTIMIZER, QUANTIZER, UNKNOWN, Flaw

SATURATION = "sums of int8 products saturate"
SATURATES = "With the same weights held as uint8 it is right: this CPU cuts the sums to 16 bits."
ZERO_SCALE = "a scale is 0"
_SCALE_UNDERFLOWS = "its scale is too small for float16"
_OPTIMIZER_NOISE = 4
"""The optimizer may round an input or a bias that the graph leaves in float."""


def fault_of(trial: StepTrial, limit: float) -> Flaw:
    """Explain a step whose error is over `limit` times that of honest rounding."""
    network, piece, allowed = trial.pairing.quantized, trial.step.quantized, limit * trial.honest
    node, measured = trial.step.node, _how_far(trial.error, trial.honest)

    def is_right(values: Sequence[Any]) -> bool:
        return trial.error_of(real_values(trial.step.twin, values, trial.expected)) <= allowed

    if (unsigned := _run_without_signs(trial, piece, False)) and is_right(unsigned):
        return _flaw(trial, KERNEL, node, SATURATION, f"{measured} {SATURATES}")
    specified = None
    with suppress(Exception):  # a graph that makes no sense has no meaning to compute
        specified = as_specified(network, piece, trial.feeds)
    if specified and is_right(specified):
        said = "Computed as its quantized operators are specified, it is right."
        return _flaw(trial, KERNEL, node, "", f"{measured} {said}")
    if bias := saturated_bias(network, piece):
        said = f"At the scale that it was given, `{bias}` would need more than 32 bits."
        return _flaw(trial, QUANTIZER, node, "its bias does not fit in int32", f"{measured} {said}")
    if scale := useless_scale(network, piece):
        said = f"`{scale}` is 0, so nothing is left of what it scales."
        return _flaw(trial, QUANTIZER, node, ZERO_SCALE, f"{measured} {said}")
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
                said = f"{measured} It gives what the float model would if {guess.what} were lost."
                return _flaw(trial, QUANTIZER, guess.node, f"{guess.what} is lost", said)
            share = _share_of_the_way(trial.expected, values, meant)
            between = [e + share * (v - e) for e, v in zip(trial.expected, values)]
            if guess.what != THE_NODE and trial.error_of(meant, between) <= close:
                misapplied = misapplied or guess
    if misapplied:
        said = f"{measured} All of the error lies in the part of the result that this decides."
        return _flaw(trial, QUANTIZER, misapplied.node, f"{misapplied.what} is misapplied", said)
    coarseness = error_of_half_scales(network, piece)
    if coarseness and trial.error <= coarseness * abs(sampled(trial.expected)).max(initial=0):
        said = "It is under 6.1e-05, where float16 keeps few digits or none."
        return _flaw(trial, QUANTIZER, node, _SCALE_UNDERFLOWS, f"{measured} {said}")
    if specified or not any(map(is_quantized, piece.nodes)):
        said = "The quantized graph is wrong as it is written, whatever kernel runs it."
        return _flaw(trial, QUANTIZER, node, "", f"{measured} {said}")
    return _flaw(trial, UNKNOWN, node, "", measured)


def optimized_fault(trial: StepTrial, limit: float, weigh: bool) -> Flaw | None:
    """Run a step with graph optimization on and off, and explain a difference that is a fault."""
    step, network, feeds = trial.step, trial.pairing.quantized, trial.feeds
    piece = network.piece([step.twin.exit or step.twin.name], set(step.quantized.inputs))
    if not (any(map(is_quantized, piece.nodes)) and len(piece.nodes) > 1 and piece.inputs):
        return None

    def real(values: Sequence[Any]) -> Sequence[Any]:
        return real_values(step.twin, as_tensors(values), trial.expected)

    plain = trial.actual if piece.outputs == [step.twin.name] else real(network.run(piece, feeds))

    def honest() -> float:
        return max(trial.honest, _OPTIMIZER_NOISE * trial.floor)

    def is_right(values: Sequence[Any] | None) -> bool:
        return bool(values and not trial.error_of(real(values), plain) > limit * honest())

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
    measured = _how_far(error, honest())
    measured = f"{measured[:-1]}, once the graph is optimized."
    if is_right(_run_without_signs(trial, piece, True)):
        return _flaw(trial, KERNEL, step.node, SATURATION, f"{measured} {SATURATES}")
    with suppress(Exception):  # not every release can save what it optimized, or read it back
        saved = network.path.with_name("quantrepro-optimized.onnx")
        network.load(piece, feeds, optimize=True, optimized=saved, shaped=True)
        optimized = Network(saved)
        whole = optimized.piece(piece.outputs)
        if not is_right(optimized.run(whole, feeds)) and is_right(
            as_specified(optimized, whole, feeds)
        ):
            said = "The optimized graph is right as it is specified, and its kernel is not."
            return _flaw(trial, KERNEL, step.node, "", f"{measured} {said}")
    cause, said = optimizers_cause(real(fused), plain), "With the optimizer off it is right."
    cause = bias_as_cause(network, piece) or cause
    return _flaw(trial, OPTIMIZER, step.node, cause, f"{measured} {said}")


def _has_wide_inputs(trial: StepTrial) -> bool:
    """Whether it may become a MatMulNBits, which by default rounds a wide input to 8 bits."""
    pairing, step = trial.pairing, trial.step
    narrow = any(each.bits <= 8 for each in stored_weights(pairing.quantized, step.quantized))
    roundings = [pairing.twins[name].rounding for name in step.original.inputs]
    return narrow and not pairing.alone and all(not each or each.bits > 8 for each in roundings)


def optimizers_cause(optimized: Sequence[Any], plain: Sequence[Any]) -> str:
    """Return what the optimizer did to some values, if it is something that has a name."""
    got, wanted = sampled(optimized), sampled(plain)
    clamped = (
        got.size == wanted.size
        and got.any()  # many faults leave nothing but zeros
        and mean_distance(got, wanted.clip(0)) < mean_distance(got, wanted) / 10
    )
    return "negative values become zero" if clamped else ""


def bias_as_cause(network: Network, piece: Piece) -> str:
    """Return why the optimizer spoils a piece, if it can be that it makes a bias an integer."""
    return "a float bias does not fit in int32" if has_oversized_float_bias(network, piece) else ""


def _share_of_the_way(start: Sequence[Any], end: Sequence[Any], point: Sequence[Any]) -> float:
    """Return how far along the line from `start` to `end` the nearest place to `point` is."""
    origin = sampled(start)
    line, offset = sampled(end) - origin, sampled(point) - origin
    return float(line @ offset / (line @ line))


def _how_far(error: float, honest: float) -> str:
    if not error < float("inf"):
        return "Its result has another shape than the float operator's, or is not finite."
    ratio = error / honest if honest else float("inf")
    times = f"{ratio:.{int(ratio < 10)}f} times" if ratio < 1000 else "over 1,000 times"
    return f"On its own real inputs, its error is {times} what honest rounding would cost."


def times_honest(flaw: Flaw) -> float:
    """Return the ratio that `_how_far` put into a flaw's evidence, or else infinity."""
    said = re.search(r"its error is ([\d.]+) times what honest", flaw.evidence)
    return float(said[1] if said else "inf")


def _flaw(trial: StepTrial, kind: str, node: Node, cause: str, evidence: str) -> Flaw:
    nodes = {each.name: each.op_type for each in (node, trial.step.node)}
    tensor = trial.step.tensor
    return Flaw(kind, node.op_type, cause, tensor, evidence, tuple(nodes), tuple(nodes.values()))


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
