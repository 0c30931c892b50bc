"""Passes that cut nodes out of the main graph. Every tensor that is left keeps its values."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import onnx_ir as ir

from quantrepro.reduce import surgery
from quantrepro.reduce.reproducer import Array, Reproducer, Step, Trace, chunks, halvings


def cut_both_ends(current: Reproducer, trace: Trace) -> Iterator[Step]:
    """Keep an eighth of the graph. Most bugs lie in a few nodes, and small models run fast."""
    count = len(current.model.graph)
    length = -(-count // 8)
    for start in range(0, count, length) if length > 1 else ():
        yield partial(_cut, current, trace, [*range(start), *range(start + length, count)])


def cut_outputs(current: Reproducer, trace: Trace) -> Iterator[Step]:
    """End the graph earlier."""
    count = len(current.model.graph)
    for length in halvings(count):
        yield partial(_cut, current, trace, range(count - length, count))


def cut_inputs(current: Reproducer, trace: Trace) -> Iterator[Step]:
    """Start the graph later."""
    for length in halvings(len(current.model.graph)):
        yield partial(_cut, current, trace, range(length))


def cut_nodes(current: Reproducer, trace: Trace) -> Iterator[Step]:
    """Cut out any run of nodes, down to each single one."""
    for places in chunks(range(len(current.model.graph))):
        yield partial(_cut, current, trace, places)


def _cut(current: Reproducer, trace: Trace, places: Sequence[int]) -> Reproducer | None:
    model = current.model.clone()
    graph, nodes = model.graph, list(model.graph)
    gone = [nodes[place] for place in places]
    varying = _varying(model)
    loose = dict.fromkeys(value for node in gone for value in surgery.reads(node))
    for node in gone:
        surgery.remove(node)
    lost = dict.fromkeys(value for node in gone for value in node.outputs)
    for value in [value for value in graph.outputs if value in lost]:
        graph.outputs.remove(value)
    if not graph.outputs:  # the symptom may lie in a node that no output ever needed
        loose |= {node.outputs[0]: None for node in graph if node.outputs[0].name in current.unused}
    for value in loose:
        ends = value.producer() and not (value in lost or value.uses() or value.is_graph_output())
        if ends and value in varying and (real := trace(surgery.name_of(value))):
            _declare(value, real, current)
            graph.outputs.append(value)
    surgery.sweep(model, spare=current.unused)
    fed: dict[str, Sequence[Array]] = {}
    for value in lost:
        if value.uses():
            if not (real := trace(surgery.name_of(value))):
                return None
            _supply(model, value, real, current, constant=value not in varying)
            fed[surgery.name_of(value)] = real
    return current.with_model(model, fed) if graph.outputs else None


def _varying(model: ir.Model) -> set[ir.Value]:
    """Return the values that depend on the data."""
    found = set(surgery.fed_inputs(model))
    for node in model.graph:
        if not found.isdisjoint(surgery.reads(node)):
            found.update(node.outputs)
    return found


def _supply(
    model: ir.Model, old: ir.Value, real: Sequence[Array], current: Reproducer, *, constant: bool
) -> None:
    """Put an input, or else an initializer, in place of a value whose node has gone."""
    new = ir.Value(name=old.name)
    old.replace_all_uses_with(new)
    if constant:
        new.const_value = ir.tensor(real[0])
        model.graph.register_initializer(new)
    if not constant or model.ir_version < 4:
        _declare(new, real, current)
        model.graph.inputs.append(new)


def _declare(value: ir.Value, real: Sequence[Array], current: Reproducer) -> None:
    """Give a new input or output its type and shape. An axis that was dynamic stays so."""
    value.type = ir.TensorType(ir.DataType.from_numpy(real[0].dtype))
    inferred = current.types.get(surgery.name_of(value))
    known = inferred.shape if inferred else None
    if known is None or len(known) != real[0].ndim:
        known = ir.Shape([None] * real[0].ndim)
    inputs = surgery.fed_inputs(current.model)
    fixed = all(other.shape is not None and other.shape.is_static() for other in inputs)
    dimensions: list[int | str] = []
    for axis, dimension in enumerate(known):
        sizes = {np.shape(array)[axis : axis + 1] for array in real}
        size = real[0].shape[axis]
        if len(sizes) == 1 and (fixed or dimension == size):
            dimensions.append(size)
        else:
            symbol = None if isinstance(dimension, int) else dimension.value
            dimensions.append(str(symbol or f"{value.name}_{axis}"))
    value.shape = ir.Shape(dimensions)
