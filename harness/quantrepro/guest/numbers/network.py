"""A model's graph, from which pieces are cut and run by themselves."""

from __future__ import annotations

from contextlib import suppress
from copy import copy, deepcopy
from pathlib import Path
from typing import Any, Callable, Container, Mapping, NamedTuple, Sequence

from quantrepro.guest.graphs import Array, subgraphs_of
from quantrepro.guest.models import names_read_by
from quantrepro.guest.numbers.packing import NOT_IN_NUMPY, decoded
from quantrepro.guest.runtimes import CPU, Runtime, Session, SessionSettings

FLOAT32, UINT8, INT8, INT32, FLOAT16 = 1, 2, 3, 6, 10
"""ONNX's numbers for these types."""

Node = Any
Feeds = Sequence[Mapping[str, Any]]
"""For each batch, values by name."""


class Piece(NamedTuple):
    """The nodes that compute some tensors, in order, with what they read."""

    nodes: list[Node]
    inputs: list[str]
    weights: list[str]
    outputs: list[str]


class Network:
    def __init__(self, path: Path, proto: Any = None, runtime: Runtime = CPU) -> None:
        """`proto` stands in for the file's model, and finds its external data there."""
        self.path, self.proto = path, proto or _with_functions_inlined(path)
        self.runtime = runtime
        graph = self.proto.graph
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        """Initializers, and the tensors of Constant nodes."""
        self._sparse = {tensor.values.name: tensor for tensor in graph.sparse_initializer}
        self.producers: dict[str, Node] = {}
        self.consumers: dict[str, list[Node]] = {}
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self.weights[node.output[0]] = node.attribute[0].t
                continue
            self.producers.update((name, node) for name in node.output if name)
            for name in names_read_by(node):
                self.consumers.setdefault(name, []).append(node)
        constant = {*self.weights, *self._sparse}
        self.inputs = [value.name for value in graph.input if value.name not in constant]
        self.outputs = [value.name for value in graph.output]

    def on(self, runtime: Runtime) -> Network:
        """Return the same graph, with its pieces run there."""
        other = copy(self)
        other.runtime = runtime
        return other

    def array(self, name: str) -> Array:
        """Return a weight, in the nearest type that numpy has."""
        return self.array_of(self.weights[name])

    def array_of(self, tensor: Any) -> Array:
        from onnx import TensorProto, external_data_helper, numpy_helper

        if tensor.data_location == TensorProto.EXTERNAL:
            tensor = deepcopy(tensor)  # reading fills the tensor in
            external_data_helper.load_external_data_for_tensor(tensor, str(self.path.parent))
            tensor.data_location = TensorProto.DEFAULT
        if tensor.data_type in NOT_IN_NUMPY:
            return decoded(tensor)
        return numpy_helper.to_array(tensor)

    def nodes_inside(self, node: Node) -> list[Node]:
        """Return the nodes of a node's subgraphs, or of its function, at any depth."""
        functions = getattr(self.proto, "functions", ())
        called = [f for f in functions if (f.domain, f.name) == (node.domain, node.op_type)]
        direct = [inner for body in [*subgraphs_of(node), *called] for inner in body.node]
        return [each for inner in direct for each in [inner, *self.nodes_inside(inner)]]

    def with_branches_of(self, batches: Feeds) -> Network:
        """Return it with each If replaced by its branch, where an input makes all take the same."""
        from onnx import helper

        def taken(node: Node) -> Any:
            if node.op_type != "If" or node.input[0] not in self.inputs:
                return None
            choices = {bool(batch[node.input[0]].all()) for batch in batches}
            name = "then_branch" if True in choices else "else_branch"
            return attributes_of(node)[name] if len(choices) == 1 else None

        if not any(taken(node) is not None for node in self.proto.graph.node):
            return self
        proto = deepcopy(self.proto)
        del proto.graph.node[:]
        for node in self.proto.graph.node:
            if (branch := taken(node)) is None:
                proto.graph.node.append(node)
                continue
            proto.graph.initializer.extend(branch.initializer)
            proto.graph.node.extend(branch.node)
            for inner, outer in zip(branch.output, node.output):
                if inner.name != outer:
                    proto.graph.node.append(helper.make_node("Identity", [inner.name], [outer]))
        return Network(self.path, proto, self.runtime)

    def typed(self, batches: Feeds) -> Feeds:
        """Return batches for a model whose inputs may have been converted to float16."""
        halves = {v.name for v in self.proto.graph.input if v.type.tensor_type.elem_type == FLOAT16}
        return [{n: v.astype("e") if n in halves else v for n, v in b.items()} for b in batches]

    def piece(self, outputs: Sequence[str], known: Container[str] = ()) -> Piece:
        """Return what computes `outputs` from the `known` tensors and the model's inputs."""
        piece, seen = Piece([], [], [], list(outputs)), set()
        waiting: list[tuple[str, Node]] = [(name, None) for name in reversed(outputs)]
        while waiting:
            name, finished = waiting.pop()
            if finished is not None:
                piece.nodes.append(finished)
            elif name not in seen:
                seen.add(name)
                if name in self.weights or name in self._sparse:
                    piece.weights.append(name)
                elif name not in self.producers or (name in known and name not in outputs):
                    piece.inputs.append(name)
                else:
                    node = self.producers[name]
                    seen.update(node.output)
                    waiting += [(name, node), *((n, None) for n in names_read_by(node)[::-1])]
        return piece

    def part(self, nodes: Sequence[Node], outputs: Sequence[str]) -> Piece:
        """Return a piece of just these nodes, which need not be the graph's own."""
        made = {name for node in nodes for name in node.output}
        read = dict.fromkeys(n for node in nodes for n in names_read_by(node) if n not in made)
        weights = [name for name in read if name in self.weights or name in self._sparse]
        return Piece(list(nodes), [n for n in read if n not in weights], weights, list(outputs))

    def run(
        self,
        piece: Piece,
        feeds: Feeds,
        *,
        weights: Mapping[str, Array] = {},
        optimize: bool = False,
    ) -> list[Any]:
        """Return a piece's first output for each batch. `weights` stand in for the model's."""
        run = self.load(piece, feeds, weights=weights, optimize=optimize, shaped=True)
        return [outputs[0] for outputs in run(feeds)]

    def load(
        self,
        piece: Piece,
        like: Feeds,
        *,
        weights: Mapping[str, Array] = {},
        optimize: bool = False,
        optimized: Path | None = None,
        shaped: bool = False,
    ) -> Callable[[Feeds], list[list[Any]]]:
        """Return a function that gives all of a piece's outputs, for batches of these types.

        If it is `shaped`, they must have these shapes too: some kernels and fusions need to know.
        The graph that the optimizer makes of it is saved as `optimized`, if that is given.
        """
        session = self.open(self._model(piece, like, weights, shaped), optimize, optimized)

        def run(feeds: Feeds) -> list[list[Any]]:
            if not piece.inputs:
                return [session.run(None, {})] * len(feeds)
            return [session.run(None, {n: batch[n] for n in piece.inputs}) for batch in feeds]

        return run

    def open(self, model: Any, optimize: bool, optimized: Path | None = None) -> Session:
        """Load a model that is made of this one's nodes and weights."""
        settings = SessionSettings(optimize, save_optimized=optimized, throwaway=True)
        path = self.path.with_name("quantrepro-piece.onnx")  # beside any external data
        path.write_bytes(model.SerializeToString())
        try:
            return self.runtime.open(path, settings)
        finally:
            path.unlink()

    def _model(self, piece: Piece, like: Feeds, weights: Mapping[str, Array], shaped: bool) -> Any:
        model = self.without_inputs(piece, weights)
        graph = model.graph
        graph.input.extend(
            declared_like(n, [batch[n] for batch in like], shaped) for n in piece.inputs
        )
        for name in piece.outputs:
            graph.output.add().name = name
        return model

    def without_inputs(self, piece: Piece, weights: Mapping[str, Array] = {}) -> Any:
        """Return a model of a piece's nodes and weights, with no inputs or outputs yet."""
        from onnx import ModelProto, numpy_helper

        model = ModelProto(ir_version=max(4, self.proto.ir_version))
        model.opset_import.extend(self.proto.opset_import)
        if getattr(self.proto, "functions", None):
            model.functions.extend(self.proto.functions)
        graph = model.graph
        graph.name = "piece"
        graph.node.extend(piece.nodes)
        for name in piece.weights:
            if name in self._sparse:
                graph.sparse_initializer.append(self._sparse[name])
            else:
                tensor, own = graph.initializer.add(), name not in weights
                tensor.CopyFrom(
                    self.weights[name] if own else numpy_helper.from_array(weights[name])
                )
                tensor.name = name
        return model


def attributes_of(node: Node) -> dict[str, Any]:
    from onnx import helper

    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _with_functions_inlined(path: Path) -> Any:
    import onnx

    model = onnx.load(str(path), load_external_data=False)
    if getattr(model, "functions", None):
        with suppress(ImportError):  # before onnx 1.15, a call is judged as a whole
            from onnx.inliner import inline_local_functions

            return inline_local_functions(model)
    return model


def declared_like(name: str, values: Sequence[Any], shaped: bool) -> Any:
    """Return an input's type and, if asked, the sizes that all these values share."""
    import numpy as np
    from onnx import TensorProto, helper, numpy_helper

    sequence = isinstance(values[0], list)
    dtype = (
        next((x for v in values for x in v), np.float32(0)).dtype if sequence else values[0].dtype
    )
    text = dtype.kind in "OSU"
    element = TensorProto.STRING if text else numpy_helper.from_array(np.zeros(0, dtype)).data_type
    shape = None
    if shaped and not sequence and len({value.ndim for value in values}) == 1:
        sizes = zip(*(value.shape for value in values))
        shape = [each[0] if len(set(each)) == 1 and each[0] else None for each in sizes]
    declared = helper.make_tensor_value_info(name, element, shape)
    if sequence:
        tensor = deepcopy(declared.type)
        declared.type.sequence_type.elem_type.CopyFrom(tensor)
    return declared
