"""A model's size, and why its file did not shrink."""

from __future__ import annotations

import math
from collections import Counter
from enum import Enum
from pathlib import Path
from typing import Any, Iterator

from quantrepro.guest.graphs import nodes_of, subgraphs_of
from quantrepro.guest.numbers.network import FLOAT32, Network
from quantrepro.guest.numbers.pairing import WEIGHTED


class WhyNoSmaller(Enum):
    """Each value ends a remark."""

    FEW_WEIGHTS = "it has so few weights that the added scales and nodes outweigh what they save"
    NOT_QUANTIZED = "most of its weights are those of {operators}, which were not quantized"
    ROUNDED_ON_EVERY_RUN = "most of its weights are kept in float, and rounded on every run"
    ROUNDED_CONSTANTS = (
        "most of its weights are in Constant nodes, which the quantizer leaves in float and rounds "
        "on every run"
    )
    SKIPPED_CONSTANTS = "most of its weights are in Constant nodes, which the quantizer passed over"


def file_size(network: Network) -> int:
    """Return a model's bytes, with its external data."""
    return sum(path.stat().st_size for path in [network.path, *external_files(network)])


def external_files(network: Network) -> list[Path]:
    entries = (entry for tensor in all_weights(network).values() for entry in tensor.external_data)
    names = dict.fromkeys(entry.value for entry in entries if entry.key == "location")
    return [file for name in names if (file := network.path.parent / name).exists()]


def why_no_smaller(quantized: Network) -> tuple[WhyNoSmaller, str]:
    """Return what keeps most bytes in float and, for `NOT_QUANTIZED`, whose they are."""
    places: Counter[tuple[WhyNoSmaller, str]] = Counter()
    initializers = {tensor.name for tensor in quantized.proto.graph.initializer}
    for tensor, readers in _matrices(quantized):
        if tensor.data_type == FLOAT32:
            operators = " and ".join(dict.fromkeys(node.op_type for node in readers))
            constant = tensor.name not in initializers or not tensor.name
            place = WhyNoSmaller.NOT_QUANTIZED, operators
            if _is_rounded_by(readers):
                why = (
                    WhyNoSmaller.ROUNDED_CONSTANTS
                    if constant
                    else WhyNoSmaller.ROUNDED_ON_EVERY_RUN
                )
                place = why, ""
            elif constant and WEIGHTED.search(operators):
                place = WhyNoSmaller.SKIPPED_CONSTANTS, ""
            places[place] += 4 * math.prod(tensor.dims)
    if sum(places.values()) > file_size(quantized) / 2:
        return places.most_common(1)[0][0]
    return WhyNoSmaller.FEW_WEIGHTS, ""


def _is_rounded_by(readers: list[Any]) -> bool:
    return any(node.op_type.endswith("QuantizeLinear") for node in readers)


def _matrices(network: Network) -> Iterator[tuple[Any, list[Any]]]:
    """Yield each weight of two axes or more that is read, with the nodes that read it."""
    weights = all_weights(network)
    readers: dict[str, list[Any]] = {}
    for node in nodes_of(network.proto.graph):
        for name in node.input:
            readers.setdefault(name, []).append(node)
    return ((t, readers[name]) for name, t in weights.items() if t.dims[1:] and name in readers)


def all_weights(network: Network) -> dict[str, Any]:
    weights = dict(network.weights)
    for node in nodes_of(network.proto.graph):
        weights.update((t.name, t) for graph in subgraphs_of(node) for t in graph.initializer)
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            weights[node.output[0]] = node.attribute[0].t
    return weights
