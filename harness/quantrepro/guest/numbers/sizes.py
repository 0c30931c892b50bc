"""A model's weights, and why its file did not shrink."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, Iterator

from quantrepro.guest.graphs import nodes_of, subgraphs_of
from quantrepro.guest.models import file_size
from quantrepro.guest.numbers.network import FLOAT32, Network
from quantrepro.guest.numbers.pairing import WEIGHTED
from quantrepro.judge.observation import Bulk, BulkCause


def bulk_of(quantized: Network, original: Network) -> Bulk:
    """Return what keeps most of a file's bytes from shrinking."""
    places: Counter[tuple[BulkCause, str]] = Counter()
    initializers = {tensor.name for tensor in quantized.proto.graph.initializer}
    before, after = (_sizes_of_weights(network) for network in (original, quantized))
    for tensor, readers in _matrices(quantized):
        if tensor.data_type == FLOAT32:
            operators = " and ".join(dict.fromkeys(node.op_type for node in readers))
            constant = tensor.name not in initializers or not tensor.name
            place, numbers = (BulkCause.NOT_QUANTIZED, operators), math.prod(tensor.dims)
            if after[numbers] > before[numbers] > 0:
                place = BulkCause.STORED_TWICE, tensor.name
            elif _is_rounded_by(readers):
                rounded = BulkCause.ROUNDED_CONSTANTS, BulkCause.ROUNDED_ON_EVERY_RUN
                place = rounded[not constant], ""
            elif constant and WEIGHTED.search(operators):
                place = BulkCause.SKIPPED_CONSTANTS, ""
            places[place] += 4 * numbers
    size = file_size(quantized.path)
    if sum(places.values()) > size / 2:
        [(place, taken)] = places.most_common(1)
        return Bulk(*place, taken / size)
    return Bulk(BulkCause.FEW_WEIGHTS)


def _sizes_of_weights(network: Network) -> Counter[int]:
    """Count the weights by how many numbers they have, which quantizing to 8 bits keeps."""
    return Counter(math.prod(tensor.dims) for tensor, _ in _matrices(network))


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
