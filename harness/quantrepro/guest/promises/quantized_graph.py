"""What a quantizer made of a model's weights and activations, read by the names that ORT gives."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Mapping, NamedTuple

from quantrepro.guest.graphs import Array, nodes_of
from quantrepro.guest.models import MULTIPLYING
from quantrepro.guest.numbers.network import Feeds, Network, Node
from quantrepro.guest.options import flat_options

_ALL_LEVELS = {2: (0, 255), 3: (-128, 127), 4: (0, 65535), 5: (-32768, 32767)}


class Parameters(NamedTuple):
    """How one tensor was quantized."""

    tensor: str
    type: int
    scale: Array
    zero_point: Array | None
    """It is `None` for types of which numpy has none."""
    user: str
    """The operator that works with it in the quantized model."""

    @property
    def ends(self) -> tuple[int, int]:
        return _ALL_LEVELS[self.type]

    def is_centred(self, *, reduced: bool = False) -> bool:
        """Whether every zero point lies in the middle of the levels, or of their `reduced` half.

        A channel of zeros is passed over. ORT gives it a scale of 1, and any zero point will do.
        """
        if self.zero_point is None:
            return True
        middle = sum(self.ends) / (4 if reduced else 2)
        return bool(((abs(self.zero_point - middle) <= 1) | (self.scale == 1)).all())


class QuantizedGraph:
    def __init__(
        self,
        original: Network,
        quantized: Network,
        mode: str,
        options: Mapping[str, Any],
        batches: Feeds,
        matters: Callable[[str], bool],
    ) -> None:
        """`matters` says whether the model would be another without an option."""
        self.original, self.quantized, self.mode = original, quantized, mode
        self.options, self.batches, self.matters = flat_options(options), batches, matters
        self.nodes = list(nodes_of(quantized.proto.graph))
        self.by_name = {node.name: node for node in self.nodes if node.name}
        made = {node.op_type for node in self.nodes}
        self.is_qdq = mode == "static" and (
            self.options.get("quant_format") == "QDQ"
            or ("quant_format" not in self.options and made <= self._qdq_operators())
        )
        self.overridden = set(self.options.get("TensorQuantOverrides") or ())

    def parameters(self, tensor: str) -> Parameters | None:
        network, scale, zero_point = self.quantized, f"{tensor}_scale", f"{tensor}_zero_point"
        if not (zero_point in network.weights and network.consumers.get(scale)):
            return None
        type_ = network.weights[zero_point].data_type
        users = network.consumers.get(f"{tensor}_quantized") or network.consumers[scale]
        while users and "uantizeLinear" in users[0].op_type:
            users = network.consumers.get(users[0].output[0], [])
        points = network.array(zero_point).astype("int64") if type_ in _ALL_LEVELS else None
        user = users[0].op_type if users else "an output"
        return Parameters(tensor, type_, network.array(scale).astype("float64"), points, user)

    def product_weights(self, *also: str) -> Iterator[tuple[Node, Parameters]]:
        """Yield each product that alone reads a matrix of weights, and how that was quantized.

        Nodes of the operators `also` count as products.
        """
        for node in self.original.proto.graph.node:
            name = node.input[1] if node.op_type in (*MULTIPLYING, *also) else ""
            own = len(self.readers_of_matrix(name)) == 1 and name not in self.overridden
            if own and (found := self.parameters(name)):
                yield node, found

    def readers_of_matrix(self, name: str) -> list[Node]:
        """Return the nodes that read a tensor, if it is an initializer of two axes or more."""
        network = self.original
        stored = any(t.name == name and t.dims[1:] for t in network.proto.graph.initializer)
        return network.consumers[name] if stored else []

    def activations(self) -> Iterator[Parameters]:
        """Yield those that were calibrated for themselves: the inputs, and what products give."""
        products = [n for n in self.original.proto.graph.node if n.op_type in MULTIPLYING]
        for name in [*self.original.inputs, *(node.output[0] for node in products)]:
            found = None if self.overridden else self.parameters(name)
            if found and found.zero_point is not None and (found.scale != 1).all():
                yield found

    def is_chosen(self, node: Node) -> bool:
        """Whether the options leave a node of the float model to be quantized."""
        options = self.options
        return (
            node.op_type in (options.get("op_types_to_quantize") or [node.op_type])
            and node.name in (options.get("nodes_to_quantize") or [node.name])
            and node.name not in (options.get("nodes_to_exclude") or ())
        )

    def _qdq_operators(self) -> set[str]:
        own = {node.op_type for node in nodes_of(self.original.proto.graph)}
        return own | {"QuantizeLinear", "DequantizeLinear"}
