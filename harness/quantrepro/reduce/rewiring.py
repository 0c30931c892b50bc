"""Passes that change what the graph computes. They work in subgraphs too."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import InlinePass, NameFixPass, RemoveUnusedFunctionsPass

from quantrepro.reduce import inference, surgery
from quantrepro.reduce.reproducer import Reproducer, Step, Trace


def inline_functions(current: Reproducer, trace: Trace) -> Iterator[Step]:
    """Put the nodes of the model's own functions where the other passes reach them."""

    def step() -> Reproducer | None:
        model = InlinePass()(surgery.clone_to_rename(current.model)).model
        model = RemoveUnusedFunctionsPass()(model).model  # type: ignore[no-untyped-call]
        needed = {"", *(node.domain for node in model.graph.all_nodes())}
        for domain in {function.domain for function in current.model.functions.values()} - needed:
            model.opset_imports.pop(domain, None)
        return _checked(current, model)

    if current.model.functions:
        yield step


def inline_subgraphs(current: Reproducer, trace: Trace) -> Iterator[Step]:
    """Replace an If with one of its branches, or a Loop with its first round."""
    for place, node in enumerate(current.model.graph.all_nodes()):
        for name in {"If": ("then_branch", "else_branch"), "Loop": ("body",)}.get(node.op_type, ()):
            yield partial(_inline, current, place, name)


def bypass_nodes(current: Reproducer, trace: Trace) -> Iterator[Step]:
    """Let those who read a node read one of its operands instead."""
    for place, node in enumerate(current.model.graph.all_nodes()):
        for value in dict.fromkeys(node.inputs):
            if value is not None and surgery.constant_of(value) is None:
                yield partial(_bypass, current, place, node.inputs.index(value))


def drop_operands(current: Reproducer, trace: Trace) -> Iterator[Step]:
    """Leave out an optional operand, such as a bias, or one of a Concat's many."""
    for place, node in enumerate(current.model.graph.all_nodes()):
        many = node.op_type in ("Concat", "Max", "Mean", "Min", "Sum")
        fewest = 2 if many else 1  # a Concat of one is valid, but has bugs of its own
        for operand in reversed(range(len(node.inputs))):
            if len(node.inputs) > fewest and (many or operand == len(node.inputs) - 1):
                yield partial(_drop_operand, current, place, operand)


def _inline(current: Reproducer, place: int, attribute: str) -> Reproducer | None:
    model = surgery.clone_to_rename(current.model)
    node = list(model.graph.all_nodes())[place]
    outer, inner = node.graph, node.attributes[attribute].as_graph()
    assert outer is not None
    results, inner.outputs[:] = list(inner.outputs), []
    if node.op_type == "Loop":
        _start_loop(node, inner)
        del results[0]  # whether to go on
    for value in list(inner.initializers.values()):
        outer.register_initializer(_renamed_for(outer, inner.initializers.pop(str(value.name))))
    moved = list(inner)
    inner.remove(moved)
    outer.insert_before(node, moved)
    for old, new in zip(node.outputs, results, strict=False):
        if not _replace(old, new):
            return None
    surgery.remove(node)
    return _checked(current, NameFixPass()(model).model)


def _start_loop(loop: ir.Node, body: ir.Graph) -> None:
    """Give the body's inputs the values of the first round."""
    for value, first in zip(body.inputs, (np.int64(0), np.True_), strict=False):
        constant = ir.Value(name=value.name, const_value=ir.tensor(np.asarray(first)))
        body.register_initializer(constant)
        value.replace_all_uses_with(constant)
    for value, initial in zip(body.inputs[2:], loop.inputs[2:], strict=True):
        assert initial is not None
        value.replace_all_uses_with(initial)


def _renamed_for(graph: ir.Graph, value: ir.Value) -> ir.Value:
    while value.name in graph.initializers:
        value.name = f"{value.name}_"
    return value


def _bypass(current: Reproducer, place: int, operand: int) -> Reproducer | None:
    model, node = _clone_at(current, place)
    source = node.inputs[operand]
    assert source is not None
    if not all(_replace(value, source) for value in node.outputs):
        return None
    surgery.remove(node)
    return _checked(current, model)


def _drop_operand(current: Reproducer, place: int, operand: int) -> Reproducer | None:
    model, node = _clone_at(current, place)
    others = [*node.inputs[:operand], *node.inputs[operand + 1 :]]
    node.resize_inputs(len(others))
    for number, value in enumerate(others):
        node.replace_input_with(number, value)
    return _checked(current, model)


def _replace(old: ir.Value, new: ir.Value) -> bool:
    """Say whether it could be done: a graph's output must be a result of its own, listed once."""
    if old.is_graph_output():
        node = new.producer()
        if node is None or node.graph is not old.graph or new.is_graph_output():
            return False
        new.type, new.shape = old.type, old.shape
    old.replace_all_uses_with(new, replace_graph_outputs=True)
    return True


def _clone_at(current: Reproducer, place: int) -> tuple[ir.Model, ir.Node]:
    model = current.model.clone()
    return model, list(model.graph.all_nodes())[place]


def _checked(current: Reproducer, model: ir.Model) -> Reproducer | None:
    """These edits are guesses, so offer only those that onnx finds no new fault with."""
    surgery.sweep(model, spare=current.unused)
    inference.redeclare(model)
    candidate = current.with_model(model)
    return candidate if candidate.flaws <= current.flaws else None
