"""The readings and edits of an onnx-ir model that the passes share."""

from collections.abc import Container, Iterator

import onnx_ir as ir


def name_of(value: ir.Value) -> str:
    return value.name or ""


def fed_inputs(model: ir.Model) -> list[ir.Value]:
    """Return the inputs that need data. Old IR versions list every initializer as an input too."""
    return [value for value in model.graph.inputs if not value.is_initializer()]


def values(model: ir.Model) -> Iterator[ir.Value]:
    """Yield every named value, those of subgraphs included."""
    for graph in model.graphs():
        results = [value for node in graph for value in node.outputs if value.name]
        yield from dict.fromkeys([*graph.inputs, *graph.initializers.values(), *results])


def within(node: ir.Node) -> Iterator[ir.Node]:
    """Yield a node, and the nodes of its subgraphs."""
    yield node
    for attribute in node.attributes.values():
        if attribute.type == ir.AttributeType.GRAPH:
            yield from attribute.as_graph().all_nodes()


def reads(node: ir.Node) -> list[ir.Value]:
    """Return what a node takes from its own graph, directly or from inside a subgraph."""
    read = (value for inner in within(node) for value in inner.inputs if value is not None)
    return [value for value in dict.fromkeys(read) if value.graph is node.graph]


def constants(model: ir.Model) -> dict[str, ir.TensorProtocol]:
    """Return the tensors of initializers and of Constant nodes, by name."""
    found = ((name_of(value), constant_of(value)) for value in values(model))
    return {name: tensor for name, tensor in found if tensor is not None}


def constant_of(value: ir.Value) -> ir.TensorProtocol | None:
    node = value.producer()
    if node is None:
        return value.const_value
    held = node.attributes.get("value") if node.op_type == "Constant" else None
    return held.as_tensor() if held else None


def set_constant(value: ir.Value, tensor: ir.TensorProtocol) -> None:
    if node := value.producer():
        node.attributes["value"] = ir.AttrTensor("value", tensor)
    else:
        value.const_value = tensor


def unshared(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
    """Return the same numbers, with no name or metadata, and not marked as external."""
    shape = ir.Shape(tensor.shape.numpy())
    if tensor.dtype == ir.DataType.STRING:
        return ir.StringTensor(tensor.numpy(), shape=shape)
    return ir.LazyTensor(lambda: tensor, tensor.dtype, shape)


def clone_to_rename(model: ir.Model) -> ir.Model:
    """A plain clone shares its tensors, and renaming a value renames its tensor."""
    model = model.clone()
    for value in values(model):
        if value.const_value:
            value.const_value = unshared(value.const_value)
    return model


def annotated(model: ir.Model) -> list[ir.Value]:
    """Return the values that have a `value_info`."""
    inner = (v for v in values(model) if not (v.is_graph_input() or v.is_graph_output()))
    return [value for value in inner if value.type is not None]


def remove(node: ir.Node) -> None:
    for inner in within(node):
        for place in range(len(inner.inputs)):
            inner.replace_input_with(place, None)
    assert node.graph is not None
    node.graph.remove(node)


def unused(model: ir.Model) -> list[str]:
    """Return the inputs and initializers that nothing reads, and a result of each such node."""
    idle = [node for node in model.graph.all_nodes() if not any(map(_is_read, node.outputs))]
    sources = [value for value in _sources(model) if not _is_read(value)]
    return [*(name_of(node.outputs[0]) for node in idle), *map(name_of, sources)]


def sweep(model: ir.Model, spare: Container[str] = ()) -> None:
    """Remove all that no output depends on, except for the values in `spare`."""

    def wanted(value: ir.Value) -> bool:
        return _is_read(value) or value.name in spare

    for node in reversed(list(model.graph.all_nodes())):
        if not any(map(wanted, node.outputs)):
            remove(node)
    for value in _sources(model):
        if not wanted(value):
            graph = value.graph
            assert graph is not None
            if graph is model.graph and value.is_graph_input():
                graph.inputs.remove(value)
            graph.initializers.pop(name_of(value), None)


def _sources(model: ir.Model) -> list[ir.Value]:
    # A subgraph's inputs are fixed by its operator.
    weights = [value for graph in model.graphs() for value in graph.initializers.values()]
    return [*fed_inputs(model), *weights]


def _is_read(value: ir.Value) -> bool:
    return bool(value.uses()) or value.is_graph_output()
