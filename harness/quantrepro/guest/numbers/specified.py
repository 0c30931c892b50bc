"""A model's nodes, computed one by one as they are specified.

Quantized operators are computed by `kernels.py`, and all others by the CPU's float kernels. This is
the truth that a runtime is held to, since it owes nothing to any quantized kernel or optimizer.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Mapping

from quantrepro.guest.graphs import nodes_within
from quantrepro.guest.models import is_quantized, names_read_by
from quantrepro.guest.numbers.kernels import meaning_of, without_signs
from quantrepro.guest.numbers.network import Feeds, Network, Node, Piece
from quantrepro.guest.runtimes import CPU, Runtime, Session, SessionSettings

Change = Callable[[str, Any], Any]
"""It is given each tensor's name and value, and returns the value to go on with."""


class UnknownMeaning(Exception):
    """`kernels.py` does not have this form of a quantized operator."""


def computed(
    network: Network,
    piece: Piece,
    feeds: Feeds,
    change: Change = lambda name, value: value,
    *,
    strict: bool = False,
) -> list[list[Any]]:
    """Return a piece's outputs for each batch.

    A quantized node whose meaning is unknown runs on the CPU or, if `strict`, raises
    `UnknownMeaning`.
    """
    network = network.on(CPU)
    known = [{name: change(name, batch[name]) for name in piece.inputs} for batch in feeds]
    last_reader = {name: node for node in piece.nodes for name in names_read_by(node)}
    for node in piece.nodes:
        made = list(filter(None, node.output))
        for batch, results in zip(known, _results(network, node, known, strict)):
            batch.update((name, change(name, value)) for name, value in zip(made, results))
            for name in names_read_by(node):
                if last_reader[name] is node and name not in piece.outputs:
                    batch.pop(name, None)
    constant = {name: network.array(name) for name in piece.outputs if name in network.weights}
    return [[{**constant, **batch}[name] for name in piece.outputs] for batch in known]


def specified_outputs(network: Network, feeds: Feeds) -> list[list[Any]]:
    whole = network.piece(network.outputs)
    with suppress(Exception):  # a node between others may give a type that numpy lacks
        return computed(network, whole, feeds)
    return network.on(CPU).load(whole, feeds)(feeds)


def as_specified(network: Network, piece: Piece, feeds: Feeds) -> list[Any] | None:
    """Return a piece's first output, or `None` if it has an operator whose meaning is unknown."""
    with suppress(UnknownMeaning):
        return [outputs[0] for outputs in computed(network, piece, feeds, strict=True)]
    return None


def _results(network: Network, node: Node, known: Feeds, strict: bool) -> list[list[Any]]:
    import numpy as np

    if is_quantized(node) and node.op_type != "DynamicQuantizeLinear":
        weights = {name: network.array(name) for name in node.input if name in network.weights}
        meant = [meaning_of(network, node, {**weights, **batch}) for batch in known]
        if all(results is not None for results in meant):
            # Of a tensor without axes, numpy makes a number, which no session takes.
            return [list(map(np.asarray, results or [])) for results in meant]
        if strict:
            raise UnknownMeaning
    part, unsigned = network.part([node], list(filter(None, node.output))), None
    if any(map(is_quantized, nodes_within([node]))):  # on some CPUs, int8 weights saturate
        unsigned = without_signs(network, part)
    with suppress(Exception):
        if unsigned:
            results = network.load(unsigned[0], known, weights=unsigned[1])(known)
            if not any(getattr(value, "dtype", None) == "uint8" for value in results[0]):
                return results
    return network.load(part, known)(known)


class _Specified(Runtime):
    name = "specified"

    def open(self, model: Path | bytes, settings: SessionSettings) -> Session:
        assert isinstance(model, Path)
        return _SpecifiedSession(Network(model))


class _SpecifiedSession:
    def __init__(self, network: Network) -> None:
        self._network = network

    def run(self, outputs: None, feeds: Mapping[str, Any], /) -> list[Any]:
        return specified_outputs(self._network, [feeds])[0]


SPECIFIED = _Specified()
