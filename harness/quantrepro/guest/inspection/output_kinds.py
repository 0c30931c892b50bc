"""What a model's outputs are, read from the operators that compute them."""

from __future__ import annotations

import re
from typing import Iterator

from quantrepro.guest.inspection.network import Network, Node
from quantrepro.judge.comparison import OutputKind

_ONLY_MOVES = re.compile(
    "Cast|Reshape|Squeeze|Unsqueeze|Identity|Transpose|Flatten|Slice|Split|Concat|Gather|Expand"
    "|Tile|Compress|Where|(De)?[qQ]uantizeLinear|ZipMap|LabelEncoder|ArrayFeatureExtractor"
)
_COUNTS_ON = ("Add", "Sub", "Mul", "Div", "Mod", "Floor")
"""What exporters do to an index, to turn it into a row and a column."""
_CHOOSES = ("TopK", "NonMaxSuppression", "NonZero", "Unique")
_FIRST_INDEX = {"ArgMax": 0, "ArgMin": 0, "NonZero": 0, "NonMaxSuppression": 0, "TopK": 1}
_CLASS_SCORES = re.compile("logit|prob", re.IGNORECASE)


def output_kinds(network: Network) -> list[OutputKind]:
    kinds = []
    for name in network.outputs:
        sources = [node.op_type for node, _ in _sources(network, name, ())]
        indices = any(
            place >= _FIRST_INDEX.get(node.op_type, 99) or _is_label(node, place)
            for node, place in _sources(network, name, _COUNTS_ON)
        )
        before = {node.op_type for node in network.piece([name]).nodes}
        chosen, timed = (not before.isdisjoint(some) for some in (_CHOOSES, ("Ceil", "Round")))
        probabilities = any(re.search("Softmax|Sigmoid", source) for source in sources)
        scores = bool(_CLASS_SCORES.search(name)) or set(sources) in ({"Softmax"}, {"LogSoftmax"})
        kinds.append(OutputKind(name, indices, chosen, probabilities, scores and not chosen, timed))
    return kinds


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
