"""Putting a model's nodes inside an If, a Loop or a function, or giving them other names.

Each is called with the same random numbers for the float and the quantized model.
"""

from copy import deepcopy
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper


def in_an_if(rng: np.random.Generator, model: ModelProto) -> ModelProto:
    """Both branches hold the model, and the data decides which is taken."""
    outer, body = _hollowed(rng, model)
    graph, outputs = outer.graph, [value.name for value in outer.graph.output]
    source = helper.make_node("Cast", [graph.input[0].name], ["source"], to=TensorProto.FLOAT)
    graph.initializer.append(_constant("bar", np.float32(rng.choice([-1e9, 1e9]))))
    graph.node.extend(
        [
            source,
            helper.make_node("ReduceMax", ["source"], ["top"], keepdims=0),
            helper.make_node("Greater", ["top", "bar"], ["taken"]),
            helper.make_node("If", ["taken"], outputs, "if", then_branch=body, else_branch=body),
        ]
    )
    return outer


def in_a_loop(rng: np.random.Generator, model: ModelProto) -> ModelProto:
    """Each of a few trips runs the model. Its results are stacked, or gathered in a sequence."""
    outer, body = _hollowed(rng, model)
    graph, outputs = outer.graph, [value.name for value in outer.graph.output]
    results = [value.name for value in body.output]
    value = helper.make_tensor_value_info
    body.input.extend([value("trip", TensorProto.INT64, []), value("go", TensorProto.BOOL, [])])
    body.node.append(helper.make_node("Identity", ["go"], ["go_on"]))
    graph.initializer.append(_constant("trips", np.int64(rng.integers(1, 4))))
    graph.initializer.append(_constant("always", np.bool_(True)))
    held, carried = [f"all_{name}" for name in outputs], []
    if rng.random() < 0.4:
        del body.output[:]
        graph.node.append(helper.make_node("SequenceEmpty", [], ["empty"]))
        sequence, carried = helper.make_tensor_sequence_value_info, ["empty"] * len(results)
        for name in results:
            body.input.append(sequence(f"{name}_before", TensorProto.FLOAT, None))
            body.output.append(sequence(f"{name}_after", TensorProto.FLOAT, None))
            adding = [f"{name}_before", name], [f"{name}_after"]
            body.node.append(helper.make_node("SequenceInsert", *adding))
    body.output.insert(0, value("go_on", TensorProto.BOOL, []))
    graph.node.append(helper.make_node("Loop", ["trips", "always", *carried], held, body=body))
    graph.initializer.append(_constant("last", np.int64(-1)))
    for source, name in zip(held, outputs, strict=True):
        taking = "SequenceAt" if carried else "Gather"
        graph.node.append(helper.make_node(taking, [source, "last"], [name]))
    return outer


def in_a_function(rng: np.random.Generator, model: ModelProto) -> ModelProto:
    outer = deepcopy(model)
    graph = outer.graph
    inputs = [value.name for value in graph.input] + [each.name for each in graph.initializer]
    outputs = [value.name for value in graph.output]
    outer.functions.append(
        helper.make_function("local", "Block", inputs, outputs, graph.node, model.opset_import)
    )
    outer.opset_import.append(helper.make_opsetid("local", 1))
    del graph.node[:], graph.value_info[:]
    graph.node.append(helper.make_node("Block", inputs, outputs, "block", domain="local"))
    return outer


def renamed(rng: np.random.Generator, model: ModelProto) -> ModelProto:
    """Number the inner tensors in order, so that a name means another tensor in each model."""
    other = deepcopy(model)
    graph = other.graph
    kept = {"", *(value.name for value in [*graph.input, *graph.output])}
    inner = [*(t.name for t in graph.initializer), *(n for node in graph.node for n in node.output)]
    _rename(graph, {name: f"t{n}" for n, name in enumerate(inner) if name not in kept})
    for node in graph.node:
        node.name = ""
    return other


def _hollowed(rng: np.random.Generator, model: ModelProto) -> tuple[ModelProto, GraphProto]:
    """Return a model without nodes, and its nodes as a subgraph. The weights are in either."""
    outer, inside = deepcopy(model), rng.random() < 0.5
    graph = outer.graph
    body = helper.make_graph(graph.node, "body", [], graph.output, [*graph.initializer] * inside)
    _rename(body, {value.name: f"inner_{value.name}" for value in graph.output})
    del graph.node[:], graph.value_info[:]
    if inside:
        del graph.initializer[:]
    return outer, body


def _rename(graph: GraphProto, names: dict[str, str]) -> None:
    del graph.value_info[:]
    named: list[Any] = [*graph.initializer, *graph.output]
    for each in named:
        each.name = names.get(each.name, each.name)
    for node in graph.node:
        for side in (node.input, node.output):
            side[:] = [names.get(name, name) for name in side]


def _constant(name: str, value: np.generic) -> TensorProto:
    return numpy_helper.from_array(np.asarray(value), name)
