"""A reproducer as text for people."""

import numpy as np
import onnx
import onnx_ir as ir

from quantrepro.core.text import counted, one_line
from quantrepro.generate.calls import call_text
from quantrepro.guest.transforms import NODE_LISTS
from quantrepro.reduce import notes, surgery
from quantrepro.reduce.reproducer import Array, Reproducer


def graph_text(reproducer: Reproducer) -> str:
    """Return the graph as ONNX's text, without initializers. It names nodes that options do."""
    model, options = reproducer.model.clone(), reproducer.recipe.options
    named = [name for key in NODE_LISTS for name in options.get(key) or ()]
    graph = model.graph
    graph.name = "main"
    graph.inputs[:] = surgery.fed_inputs(model)
    declared = [value for value in surgery.annotated(model) if value.name in graph.initializers]
    graph.initializers.clear()
    for node in graph.all_nodes():
        node.name = node.name if node.name and node.name in named else ""
    proto = ir.serde.serialize_graph(graph)
    proto.value_info.extend(map(ir.serde.serialize_value, declared))
    return onnx.printer.to_text(proto).removeprefix("main").strip()


def weights_of(reproducer: Reproducer) -> dict[str, Array]:
    initializers = reproducer.model.graph.initializers.items()
    return {name: value.const_value.numpy() for name, value in initializers if value.const_value}


def as_text(reproducer: Reproducer) -> str:
    """Return the graph, call, notes, weights and data. Long tensors are abridged."""
    model, recipe = reproducer.model, reproducer.recipe
    opsets = ", ".join(f"{name} {n}".strip() for name, n in model.opset_imports.items())
    lines = [
        graph_text(reproducer),
        f"# opset {opsets}; IR version {model.ir_version}",
        f"# {call_text(recipe)}",
        *(one_line(f"# note: {text}", 600) for text in dict.fromkeys(notes.texts_of(model))),
        *(_tensor(f"weight {name}", array) for name, array in weights_of(reproducer).items()),
    ]
    for number, sample in enumerate(reproducer.samples):
        lines += [_tensor(f"sample {number}, {name}", array) for name, array in sample.items()]
    return "\n".join(lines)


def summary(reproducer: Reproducer) -> str:
    size = reproducer.size
    counts = {"node": size.nodes, "sample": size.samples, "number": size.numbers}
    return ", ".join(counted(n, word) for word, n in counts.items())


def _tensor(label: str, array: Array) -> str:
    values = np.array2string(array.ravel(), threshold=32, precision=4, separator=", ")
    return one_line(f"# {label}: {array.dtype.name}{list(array.shape)} = {values}", 600)
