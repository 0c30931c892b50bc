"""What a model's outputs are, read from the operators that compute them."""

from __future__ import annotations

import re
from typing import Iterator

from quantrepro.guest.decoders import is_cache_output
from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.numbers.measures import OutputKind, Padding
from quantrepro.guest.numbers.network import Network, Node, attributes_of

_ONLY_MOVES = re.compile(
    "Cast|Reshape|Squeeze|Unsqueeze|Identity|Transpose|Flatten|Slice|Split|Concat|Gather|Expand"
    "|Tile|Compress|Where|(De)?[qQ]uantizeLinear|ZipMap|LabelEncoder|ArrayFeatureExtractor"
)
_COUNTS_ON = ("Add", "Sub", "Mul", "Div", "Mod", "Floor")
"""What exporters do to an index, to turn it into a row and a column."""
_CHOOSES = ("TopK", "NonMaxSuppression", "NonZero", "Unique")
_FIRST_INDEX = {"ArgMax": 0, "ArgMin": 0, "NonZero": 0, "NonMaxSuppression": 0, "TopK": 1}
_FINISHES_A_HEAD = ("Add", "Mul", "Div", "Resize", "Upsample", "GlobalAveragePool")
"""What may follow a model's last product: a bias, a temperature, or a change of size."""
_PRODUCTS = re.compile("MatMul|Gemm|Conv|Einsum|If")
"""An If may hold one, as a decoder's does that runs with or without its cache."""
_FEWEST_TOKENS = 128
"""A smaller table has as many rows as some output has columns by chance."""
_CHOOSES_A_CLASS = ("Softmax", "LogSoftmax", "ArgMax")


def output_kinds(network: Network, padding: Padding | None = None) -> list[OutputKind]:
    vocabulary = _largest_table(network)
    return [
        _kind_of(network, name)._replace(vocabulary=vocabulary, padding=padding)
        for name in network.outputs
    ]


def _kind_of(network: Network, name: str) -> OutputKind:
    sources = [node for node, _ in _sources(network, name, ())]
    before = {node.op_type for node in network.piece([name]).nodes}
    normalized = {node.op_type for node in sources} in ({"Softmax"}, {"LogSoftmax"})
    readers = [n for n in network.consumers.get(name, []) if n.op_type in _CHOOSES_A_CLASS]
    heads = _heads(network, name)
    axes = {attributes_of(node).get("axis") for node in (sources if normalized else readers)}
    return OutputKind(
        name,
        indices=any(
            place >= _FIRST_INDEX.get(node.op_type, 99) or _is_label(node, place)
            for node, place in _sources(network, name, _COUNTS_ON)
        ),
        chosen=not before.isdisjoint(_CHOOSES),
        probabilities=any(re.search("Softmax|Sigmoid", node.op_type) for node in sources),
        scores=normalized or bool(readers),
        timed=not before.isdisjoint(("Ceil", "Round")),
        linear=bool(heads)
        and not is_cache_output(name)
        and all(_PRODUCTS.search(node.op_type) for node in heads),
        channels=not _is_rearranged(network, name)
        and (axes == {1} or (not axes and any("Conv" in node.op_type for node in heads))),
    )


def _heads(network: Network, name: str) -> list[Node]:
    """Return the nodes that compute a tensor but for a bias or a scale."""
    heads = []
    for node, _ in _sources(network, name, ()):
        varying = [each for each in node.input if each and each not in network.weights]
        finishes = node.op_type in _FINISHES_A_HEAD and (
            len(varying) == 1 or "Resize" in node.op_type
        )
        heads += _heads(network, varying[0]) if finishes and varying else [node]
    return heads


def _is_rearranged(network: Network, name: str) -> bool:
    makers = filter(None, map(network.producers.get, moved_into(network, name)))
    return any(node.op_type in ("Transpose", "Reshape", "Squeeze", "Unsqueeze") for node in makers)


def _largest_table(network: Network) -> int:
    lookups = (node for node in nodes_of(network.proto.graph) if node.op_type == "Gather")
    shapes = [network.weights[n.input[0]].dims for n in lookups if n.input[0] in network.weights]
    rows = max((shape[0] for shape in shapes if len(shape) == 2), default=0)
    return rows if rows >= _FEWEST_TOKENS else 0


def moved_into(network: Network, name: str) -> list[str]:
    """Return a tensor, and those from which its numbers are only moved."""
    return list(_traced(network, name, ()))


def _is_label(node: Node, place: int) -> bool:
    return bool(node.op_type.endswith("Classifier") and place == 0)


def _sources(network: Network, name: str, also: tuple[str, ...]) -> Iterator[tuple[Node, int]]:
    """Yield the nodes whose numbers are only moved on their way to `name`, with which output."""
    for tensor in _traced(network, name, also):
        if (node := network.producers.get(tensor)) and not _moves(node, also):
            yield node, list(node.output).index(tensor)


def _traced(network: Network, name: str, also: tuple[str, ...]) -> Iterator[str]:
    waiting, seen = [name], {name}
    while waiting:
        yield (name := waiting.pop())
        if (node := network.producers.get(name)) and _moves(node, also):
            joins = node.op_type in ("Concat", *also) or node.input[0] in network.weights
            moved = (
                node.input[1:] if node.op_type == "Where" else node.input[: None if joins else 1]
            )
            waiting += [source for source in moved if source not in seen]
            seen.update(moved)


def _moves(node: Node, also: tuple[str, ...]) -> bool:
    return bool(_ONLY_MOVES.match(node.op_type)) or node.op_type in also
