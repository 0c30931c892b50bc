"""How much of a model was quantized, what stayed float, and why."""

from __future__ import annotations

import math
from typing import Any, Iterator, Mapping, NamedTuple

from quantrepro.guest.graphs import nodes_of, nodes_within, subgraphs_of
from quantrepro.guest.models import CONVERSIONS, is_quantized
from quantrepro.guest.numbers.network import FLOAT16, FLOAT32, Network, Node, attributes_of
from quantrepro.guest.numbers.operators import SIGNATURES, operands
from quantrepro.guest.numbers.pairing import WEIGHTED
from quantrepro.guest.numbers.rounding import FLOAT_TYPES, INTEGER_TYPES, type_of_levels
from quantrepro.guest.numbers.sizes import all_weights
from quantrepro.guest.numbers.weights import size_of_weight
from quantrepro.guest.options import flat_options
from quantrepro.guest.transforms import NODE_LISTS
from quantrepro.judge.figures import QUANTIZED_SHARE
from quantrepro.judge.observation import LeftFloat

_ALMOST_NOTHING = 0.1
_FEWEST_LEFT = 64
_WORTH_A_WORD = 0.01
"""The share from which constants that no product or table reads are named."""
_NAMED = 3
_MAY_FOLD = ", which `--pre-process` may fold"
_READS_NO_NUMBERS = ("Shape", "Size")


class Use(NamedTuple):
    """A weight of two axes or more, at the first node that works with it."""

    weight: str
    numbers: int
    narrow: bool
    node: Node
    through: list[Node]
    """The nodes that lead there, which compute on constants alone."""


class Coverage:
    def __init__(
        self,
        original: Network,
        quantized: Network,
        function: str = "",
        options: Mapping[str, Any] = {},
    ) -> None:
        """`function` made the model with these `options`. Without it, the reasons are unknown."""
        self._original, self._quantized = original, quantized
        self._function, self._options = function, flat_options(options)
        halves = any(t.data_type == FLOAT16 and t.dims[1:] for t in all_weights(original).values())
        if (
            original is quantized and not function
        ):  # a file by itself, in which float16 may be what was done to it
            halves = any(map(is_quantized, nodes_of(quantized.proto.graph)))
        self._uses = list(_uses(quantized, (FLOAT32, FLOAT16) if halves else (FLOAT32,)))
        self._total = sum(use.numbers for use in self._uses)
        self._narrow = sum(use.numbers for use in self._uses if use.narrow)
        self._nested = {tuple(node.output) for node in nodes_within(quantized.proto.graph.node)}

    @property
    def figures(self) -> dict[str, float]:
        return {QUANTIZED_SHARE: self._narrow / self._total} if self._total else {}

    def left_float(self) -> list[LeftFloat]:
        """Return the float weights by operator and reason, the largest share first."""
        groups: dict[tuple[str, str], list[Use]] = {}
        for use in (use for use in self._uses if not use.narrow):
            groups.setdefault((use.node.op_type, self._reason(use)), []).append(use)
        found = [
            LeftFloat(*key, [u.weight for u in uses], sum(u.numbers for u in uses) / self._total)
            for key, uses in groups.items()
        ]
        told = [f for f in found if f.share >= _WORTH_A_WORD or WEIGHTED.search(f.operator)]
        return sorted(told, key=lambda each: -each.share)

    def almost_nothing(self) -> str | None:
        """Return what was left in float, if that is so much that a comparison says little."""
        left = [u for u in self._uses if not u.narrow and WEIGHTED.search(u.node.op_type)]
        count = sum(use.numbers for use in left)
        if count < _FEWEST_LEFT or (share := count / (count + self._narrow)) <= 1 - _ALMOST_NOTHING:
            return None
        operators = " and ".join(dict.fromkeys(use.node.op_type for use in left))
        reason = self._reason(max(left, key=lambda use: use.numbers))
        return (
            f"almost nothing was quantized: {share:.0%} of the weights are still float, those of "
            f"{operators}{f', since {reason}' if reason else ''}"
        )

    def remarks(self) -> Iterator[str]:
        for left in self.left_float():
            count, since = len(left.weights), f", since {left.reason}" if left.reason else ""
            share = f"{left.share:.0%}" if left.share >= _WORTH_A_WORD else "under 1%"
            yield (
                f"{count} weight{'s' * (count > 1)} of {left.operator} stayed float, {share} of "
                f"all{since}: {_some(left.weights)}."
            )
        names = {node.name for node in nodes_of(self._original.proto.graph)}
        names |= {f"{name}_MatMul" for name in names}
        for key in NODE_LISTS:  # the host cannot check these where pre-processing changes them
            if gone := [name for name in self._options.get(key) or () if name not in names]:
                yield f"`{key}` names no node of the model that was quantized: {_some(gone)}."
        asked: dict[str, list[str]] = {}
        for node in nodes_of(self._original.proto.graph):
            if self._was_asked_for(node) and self._stayed_float(node):
                asked.setdefault(node.op_type, []).append(node.name or node.output[0])
        for operator, nodes in asked.items():
            yield f"Though it was asked for, {operator} stayed float in {_some(nodes)}."

    def _reason(self, use: Use) -> str:
        if not self._function:
            return ""
        if option := self._excluding(use.node):
            return f"`{option}` leaves such nodes out"
        takes_subgraphs = self._options.get("EnableSubgraph") or "quantize_" not in self._function
        if tuple(use.node.output) in self._nested and not takes_subgraphs:
            return "only `EnableSubgraph=True` reaches into an If or a Loop"
        if use.through:
            return f"the quantizer does not look through {use.through[0].op_type}{_MAY_FOLD}"
        if use.weight not in self._initializers():
            return f"the quantizer passes over Constant nodes{_MAY_FOLD}"
        if use.node.op_type == "MatMul" and use.weight != use.node.input[1]:
            return "the quantizer takes only a product's second factor"
        return f"`{self._function}` passes over {use.node.op_type} here"

    def _initializers(self) -> set[str]:
        graph = self._quantized.proto.graph
        graphs = [graph, *(body for node in nodes_of(graph) for body in subgraphs_of(node))]
        return {tensor.name for each in graphs for tensor in each.initializer}

    def _excluding(self, node: Node) -> str | None:
        """Return the option by which a node is not to be quantized."""
        options, names = self._options, {node.name, _before_splitting(node.name)}
        if node.name in (options.get("nodes_to_include") or ()):
            return None
        kept = {
            "nodes_to_exclude": names,
            "node_block_list": names,
            "op_block_list": {node.op_type},
        }
        only = {"op_types_to_quantize": {node.op_type}, "nodes_to_quantize": names}
        excluding = [key for key in kept if not kept[key].isdisjoint(options.get(key) or ())]
        excluding += [
            key for key in only if options.get(key) and only[key].isdisjoint(options[key])
        ]
        return next(iter(excluding), None)

    def _was_asked_for(self, node: Node) -> bool:
        lists = ("nodes_to_quantize", "nodes_to_include")
        by_name = any(node.name in (self._options.get(key) or ()) for key in lists)
        by_type = node.op_type in (self._options.get("op_types_to_quantize") or ())
        return by_name or (by_type and not self._excluding(node))

    def _stayed_float(self, node: Node) -> bool:
        """Whether the quantized model has the node still, with a float weight or float inputs."""
        network = self._quantized
        for twin in nodes_of(network.proto.graph):
            same = _before_splitting(twin.name) == node.name if node.name else twin == node
            if (same or (node.name and twin.name == node.name)) and not is_quantized(twin):
                uses = [use for use in self._uses if use.node == twin]
                makers = [
                    network.producers[n].op_type for n in twin.input if n in network.producers
                ]
                levels = type_of_levels(network, twin.input[0]) in INTEGER_TYPES
                rounded = levels or "DequantizeLinear" in makers
                return not (all(use.narrow for use in uses) if uses else rounded)
        return False


def _before_splitting(name: str) -> str:
    """Dynamic quantization splits a Gemm into a MatMul and an Add, and names them after it."""
    return name[: -len("_MatMul")] if name.endswith("_MatMul") else name


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    return ", ".join(f"`{name.replace('`', chr(39))}`" for name in names[:_NAMED]) + more


def _uses(network: Network, floats: tuple[int, ...]) -> Iterator[Use]:
    weights, nodes = all_weights(network), list(nodes_of(network.proto.graph))
    constant = set(weights)
    readers: dict[str, list[Node]] = {}
    for node in nodes:
        for name in node.input if node.op_type not in _READS_NO_NUMBERS else ():
            readers.setdefault(name, []).append(node)
        if not any(subgraphs_of(node)) and constant.issuperset(filter(None, node.input)):
            constant.update(node.output)

    def ends(name: str, through: list[Node]) -> Iterator[tuple[Node, list[Node]]]:
        for node in readers.get(name, []):
            if node.op_type in SIGNATURES and name not in _factors(node):
                continue
            if node.output[0] in constant and node.op_type not in CONVERSIONS and not through[8:]:
                yield from ends(node.output[0], [*through, node])
            else:
                yield node, through

    for name, tensor in weights.items():
        kind, found = (
            tensor.data_type,
            list(ends(name, [])) if tensor.dims[1:] and all(tensor.dims) else [],
        )
        if kind in floats:
            plain = [end for end in found if not _narrows(*end)]
            plain.sort(key=lambda end: not WEIGHTED.search(end[0].op_type))
            for node, through in (plain or found)[:1]:
                yield Use(name, math.prod(tensor.dims), not plain, node, through)
        elif found and (kind in INTEGER_TYPES or kind in FLOAT_TYPES):
            node, through = found[0]
            yield Use(name, _numbers_in(network, tensor, node), True, node, through)


def _factors(node: Node) -> list[str]:
    """Return a quantized operator's inputs, but for its scales, zero points, biases and states."""
    first, *others = operands(node)
    return [first.values, *(each.values for each in others if each.quantized)]


def _narrows(node: Node, through: list[Node]) -> bool:
    casts = (attributes_of(each)["to"] for each in through if each.op_type == "Cast")
    return node.op_type in CONVERSIONS or FLOAT16 in casts


def _numbers_in(network: Network, tensor: Any, reader: Node) -> int:
    names, attributes = [operand.values for operand in operands(reader)], attributes_of(reader)
    if tensor.name in network.weights and tensor.name in names:
        return size_of_weight(network, reader, names.index(tensor.name), tensor.name)
    return int(attributes["K"] * attributes["N"] if "K" in attributes else math.prod(tensor.dims))
