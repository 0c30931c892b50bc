"""Finding, from the two graphs alone, the tensor that each of a float model's became.

The quantized graph is read in order, and each node is matched with the float node that does the
same to the same tensors. Weights tell siblings apart. A tensor is paired only if its maker and one
of its readers were both matched, so a fusion leaves a longer step, and not a wrong one.
"""

from __future__ import annotations

import math
from typing import Iterator, Mapping, NamedTuple

from quantrepro.guest.graphs import subgraphs_of
from quantrepro.guest.models import CONVERSIONS, names_read_by
from quantrepro.guest.numbers.network import FLOAT16, FLOAT32, Network, Node, attributes_of
from quantrepro.guest.numbers.operators import GIVES_SUMS, float_operator, operands
from quantrepro.guest.numbers.weights import Sketch, constant_behind, size_of_weight, sketch_of

FOLDED = ("Relu", "Clip", "BatchNormalization", "Identity", "Dropout")
"""Float operators whose work the node before them may take on."""
_SAME_WORK = {"Gemm": "MatMul", "FusedGemm": "MatMul", "FusedMatMul": "MatMul", "FusedConv": "Conv"}
_HAS_BIAS = ("Conv", "MatMul")
_INDEX_TYPES = (7, 9)
_FEWEST_TO_RECOGNISE, _SAME_WEIGHT = 16, 0.7
_NAMES_THAT_AGREE = 0.9


class Meaning(NamedTuple):
    """What a tensor of the quantized model is, in the float model's terms."""

    tensor: str
    exact: bool = True
    """If not, it is computed from `tensor` in a way that the float model has no node for."""
    awaits: tuple[str, ...] = ()
    """The operators to come before it is `tensor`: Cast and Mul for sums, Add for a bias."""


class Matching:
    def __init__(self, original: Network, quantized: Network, inputs: Mapping[str, str]) -> None:
        """`inputs` has the quantized model's name for each of the float model's."""
        self._original, self._quantized = original, quantized
        self._meanings = {twin: Meaning(name) for name, twin in inputs.items()}
        self._unmatched = {_key(node): node for node in original.piece(original.outputs).nodes}
        self._places = {key: place for place, key in enumerate(self._unmatched)}
        self._sketches: dict[tuple[bool, str], Sketch | None] = {}
        self._homes: dict[str, str] = {}
        """For each float tensor, the first that is it."""
        self._read_as: dict[str, set[str]] = {}
        """For each float tensor, what its twin's readers take that for."""
        for node in quantized.piece(quantized.outputs).nodes:
            self._follow(node)

    def pairs(self, outputs: Mapping[str, str]) -> dict[str, str]:
        """Return the twins of the inner tensors, given those of the outputs.

        Where the graphs differ too much, a name serves, if the models' names agree elsewhere.
        """
        for name, twin in outputs.items():
            if (meaning := self._meanings.get(twin)) and meaning.exact:
                self._read_as.setdefault(meaning.tensor, set()).add(name)
        found, placed = {}, set()
        for name, home in self._homes.items():
            taken_for = self._read_as.get(name, set())
            if name in taken_for or len(taken_for) == 1:
                placed.add(name)
                own = name if name in taken_for else next(iter(taken_for))
                found.update({} if own in outputs or home in outputs.values() else {own: home})
        for name in self._original.producers if self._names_agree() else ():
            meaning = self._meanings.get(name)
            known = meaning and meaning.exact and meaning.tensor in placed
            if name in self._quantized.producers and not (known or name in found):
                found[name] = name
        return found

    def _names_agree(self) -> bool:
        shared = [
            meaning.tensor in self._leading_to(name, anyhow=True)
            for name, meaning in self._meanings.items()
            if meaning.exact and name in self._original.producers
        ]
        return sum(shared) >= _NAMES_THAT_AGREE * len(shared)

    def _follow(self, node: Node) -> None:
        read = [self._meanings[name] for name in _data_of(node) if name in self._meanings]
        if not read:  # it works on weights, or on scales
            return
        if awaiting := next((each for each in read if self._completes(node, each, read)), None):
            left = tuple(operator for operator in awaiting.awaits if operator != node.op_type)
            self._note(node.output[0], awaiting._replace(awaits=left))
            return
        exact = [each.tensor for each in read if each.exact and not each.awaits]
        converts = node.op_type in CONVERSIONS
        if not converts and (twin := self._next_to(node, exact) or self._by_weight(node)):
            self._match(node, twin, exact)
        elif converts or node.op_type == "Identity" or _casts_to_float(node):
            self._meanings[node.output[0]] = read[0]
        else:
            self._meanings.update(dict.fromkeys(node.output, Meaning(read[0].tensor, False)))

    def _completes(self, node: Node, meaning: Meaning, read: list[Meaning]) -> bool:
        if node.op_type not in meaning.awaits:
            return False
        own = self._original.producers[meaning.tensor].input
        return all(other is meaning or not other.exact or other.tensor in own for other in read)

    def _match(self, node: Node, twin: Node, exact: list[str]) -> None:
        del self._unmatched[_key(twin)]
        for name in _data_of(twin):
            way = self._leading_to(name)
            if source := next((each for each in way if each in exact), None):
                taken_for = next(
                    each for each in way if each == source or not self._converted(each)
                )
                self._read_as.setdefault(source, set()).add(taken_for)
        sums = node.op_type in GIVES_SUMS and twin.op_type not in GIVES_SUMS
        awaits = ["Cast", "Mul"] if sums else []
        outputs = list(twin.output)
        if _has_bias(twin) and not _has_bias(node):
            awaits.append("Add")
        elif _has_bias(node) and not _has_bias(twin):
            readers = self._original.consumers.get(outputs[0], [])
            if [reader.op_type for reader in readers] == ["Add"]:
                outputs = list(self._unmatched.pop(_key(readers[0]), twin).output)
        for made, name in zip(node.output, outputs):
            if made and name:
                self._note(made, Meaning(name, True, tuple(awaits)))

    def _note(self, name: str, meaning: Meaning) -> None:
        self._meanings[name] = meaning
        if not meaning.awaits:
            self._homes[meaning.tensor] = name

    def _next_to(self, node: Node, exact: list[str]) -> Node | None:
        """Return the float node that does a node's work on these very tensors."""
        size, found = _size_of_first_weight(self._quantized, node), {}
        for twin in (each for name in exact for each in self._readers_of(name)):
            ways = [self._leading_to(name) for name in _data_of(twin)]
            if (
                _does_the_work_of(node, twin)
                and all(any(name in way for way in ways) for name in exact)
                and _size_of_first_weight(self._original, twin) == size
            ):
                found[_key(twin)] = twin
        if len(found) < 2:
            return next(iter(found.values()), None)
        return min(found.values(), key=lambda twin: self._differences(node, twin))

    def _by_weight(self, node: Node) -> Node | None:
        """Return the float node that has a node's weight, wherever it is."""
        if (size := _size_of_first_weight(self._quantized, node)) < _FEWEST_TO_RECOGNISE:
            return None
        distances = {
            key: self._distance(node, twin, self._first_weight(node))
            for key, twin in self._unmatched.items()
            if _does_the_work_of(node, twin) and _size_of_first_weight(self._original, twin) == size
        }
        nearest = min(distances, key=distances.__getitem__, default="")
        return self._unmatched[nearest] if distances.get(nearest, 1) < _SAME_WEIGHT else None

    def _first_weight(self, node: Node) -> int:
        return next(_weights_of(self._quantized, node))[0]

    def _differences(self, node: Node, twin: Node) -> tuple[float, ...]:
        """Return what tells a node from a float one, with what matters most first."""
        apart = 0.0
        for number, (ours, theirs) in enumerate(zip(operands(node), operands(twin))):
            if meaning := self._meanings.get(ours.values):
                way = self._leading_to(theirs.values)
                constant = theirs.values in self._original.weights
                apart += (meaning.tensor not in way) if meaning.exact else constant
            elif ours.values and theirs.values:
                apart += min(self._distance(node, twin, number), 2)
        own, other = attributes_of(node), attributes_of(twin)
        plain = not any(subgraphs_of(node))
        apart += sum(own.get(key) != value for key, value in other.items() if plain)
        return apart, node.name != twin.name, self._places[_key(twin)]

    def _distance(self, node: Node, twin: Node, number: int) -> float:
        seen = []
        for network, each in ((self._quantized, node), (self._original, twin)):
            key = network is self._original, f"{number} {_key(each)}"
            if key not in self._sketches:
                self._sketches[key] = sketch_of(network, each, number)
            seen.append(self._sketches[key])
        ours, theirs = seen
        return ours.distance_to(theirs) if ours and theirs else math.inf if ours or theirs else 1

    def _readers_of(self, name: str) -> Iterator[Node]:
        """Yield the unmatched float nodes that read a tensor, or would if others were folded."""
        for node in self._original.consumers.get(name, []):
            if _key(node) in self._unmatched:
                yield node
                if _can_vanish(node) and node.input[0] == name:
                    yield from self._readers_of(node.output[0])

    def _leading_to(self, name: str, *, anyhow: bool = False) -> list[str]:
        """Return a float tensor, and those that lead to it through nodes which vanished."""
        way = [name]
        while (node := self._original.producers.get(way[-1])) and _can_vanish(node):
            if not (anyhow or _key(node) in self._unmatched):
                break
            way.append(node.input[0])
        return way

    def _converted(self, name: str) -> bool:
        node = self._original.producers.get(name)
        return bool(node and node.op_type in CONVERSIONS)


def _key(node: Node) -> str:
    """Return a node's first output, which no other has."""
    return next(filter(None, node.output), "")


def _data_of(node: Node) -> list[str]:
    """Return what a node reads, less its scales and zero points."""
    if any(subgraphs_of(node)):
        return names_read_by(node)
    return [operand.values for operand in operands(node) if operand.values]


def _work_of(node: Node) -> str:
    return _SAME_WORK.get(operator := float_operator(node), operator)


def _does_the_work_of(node: Node, twin: Node) -> bool:
    if node.op_type == twin.op_type == "Cast":
        both_float = _casts_to_float(node) and _casts_to_float(twin)
        return both_float or bool(attributes_of(node)["to"] == attributes_of(twin)["to"])
    return _work_of(node) == _work_of(twin) and twin.op_type not in CONVERSIONS


def _casts_to_float(node: Node) -> bool:
    return bool(node.op_type == "Cast" and attributes_of(node)["to"] in (FLOAT32, FLOAT16))


def _can_vanish(node: Node) -> bool:
    return node.op_type in (*FOLDED, *CONVERSIONS)


def _has_bias(node: Node) -> bool:
    return _work_of(node) in _HAS_BIAS and any(each.values for each in operands(node)[2:])


def _weights_of(network: Network, node: Node) -> Iterator[tuple[int, str]]:
    """Yield the place and the name of each weight that a node reads, but for indices and flags."""
    for number, operand in enumerate(operands(node)[: 2 if _has_bias(node) else None]):
        name = constant_behind(network, operand.values)
        if name and network.weights[name].data_type not in _INDEX_TYPES:
            yield number, name


def _size_of_first_weight(network: Network, node: Node) -> int:
    """A scalar counts as no weight, since a quantizer may add one, such as the value of a Pad."""
    sizes = (size_of_weight(network, node, *each) for each in _weights_of(network, node))
    return max(next(sizes, 1), 1)
