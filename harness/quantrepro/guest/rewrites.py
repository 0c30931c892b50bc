"""Changes to a graph that keep its numbers, and let ORT's quantizers reach more of its weights.

A script that quantrepro writes holds the very source of those that it needs. So each uses only
onnx and `graphs_in`, and no other name of this module.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnx


def graphs_in(graph: "onnx.GraphProto") -> "list[onnx.GraphProto]":
    """Return a graph, and the bodies of its If and Loop nodes at any depth."""
    bodies = [each.g for node in graph.node for each in node.attribute if each.HasField("g")]
    return [graph, *(inner for body in bodies for inner in graphs_in(body))]


def name_nodes(model: "onnx.ModelProto") -> None:
    """Give each node a name of its own, by which a quantizer's options can choose it."""
    nodes = [node for graph in graphs_in(model.graph) for node in graph.node]
    taken, seen = {node.name for node in nodes}, {""}
    for number, node in enumerate(nodes):
        if node.name in seen:
            node.name = f"{node.name or node.op_type}_{number}"
            while node.name in taken:
                node.name += "_"
        seen.add(node.name)


def fold_weights(model: "onnx.ModelProto") -> None:
    """Make an initializer of each weight that a Constant, an Identity or a Transpose gives."""
    from onnx import numpy_helper

    weights: dict[str, onnx.TensorProto] = {}
    for graph in graphs_in(model.graph):
        weights.update((tensor.name, tensor) for tensor in graph.initializer)
        outputs = {value.name for value in graph.output}
        for node in [node for node in graph.node if outputs.isdisjoint(node.output)]:
            tensor = weights.get(node.input[0]) if node.input else None
            tensor = node.attribute[0].t if node.op_type == "Constant" else tensor
            if node.op_type in ("Constant", "Identity", "Transpose") and tensor and tensor.dims[1:]:
                array = numpy_helper.to_array(tensor)
                if array.dtype.kind == "f" and array.size >= 64:
                    if node.op_type == "Transpose":
                        array = array.transpose(*(list(each.ints) for each in node.attribute))
                    graph.initializer.append(numpy_helper.from_array(array, node.output[0]))
                    weights[node.output[0]] = graph.initializer[-1]
                    graph.node.remove(node)
                    model.ir_version = max(model.ir_version, 4)  # before, weights were inputs


def gemm_as_matmul(model: "onnx.ModelProto") -> None:
    """Turn each Gemm with a weight into a MatMul and an Add."""
    from onnx import helper, numpy_helper

    weights: dict[str, onnx.TensorProto] = {}
    for graph in graphs_in(model.graph):
        weights.update((tensor.name, tensor) for tensor in graph.initializer)
        for place, node in reversed(list(enumerate(graph.node))):
            given = {each.name: each.i or each.f for each in node.attribute}
            plain = given.get("alpha", 1) == given.get("beta", 1) == 1 and not given.get("transA")
            if node.op_type != "Gemm" or not plain or node.input[1] not in weights:
                continue
            if given.get("transB"):
                array = numpy_helper.to_array(weights[node.input[1]]).T
                node.input[1] = f"{node.output[0]}_weight"
                graph.initializer.append(numpy_helper.from_array(array, node.input[1]))
                model.ir_version = max(model.ir_version, 4)  # before, weights were inputs
            if any(node.input[2:]):
                product, name = f"{node.output[0]}_product", f"{node.name or node.output[0]}_bias"
                bias = helper.make_node("Add", [product, node.input[2]], node.output, name)
                graph.node.insert(place + 1, bias)
                node.output[0] = product
            node.op_type = "MatMul"
            del node.input[2:], node.attribute[:]


def store_weights_once(model: "onnx.ModelProto") -> None:
    """Keep one of each set of equal weights, and none that nothing reads."""
    import hashlib

    graphs = graphs_in(model.graph)
    shared: dict[object, str] = {}
    for graph in graphs:
        within = graphs_in(graph)
        readers = [node for each in within for node in each.node]
        read = {name for node in readers for name in node.input}
        outputs = {value.name for each in within for value in each.output}
        seen, renamed = set(), {}
        for place, tensor in reversed(list(enumerate(graph.initializer))):
            name, content = tensor.name, tensor.raw_data
            keep = (name in read or name in outputs) and name not in seen
            seen.add(name)
            if keep and len(content) >= 1024 and name not in outputs:
                key = (tensor.data_type, *tensor.dims, hashlib.sha256(content).digest())
                if graph is graphs[0]:
                    keep = shared.setdefault(key, name) == name
                else:  # it moves to the outer graph, where every body can read it
                    keep = False
                    if key not in shared:
                        shared[key] = tensor.name = f"{name}_shared_{len(shared)}"
                        model.graph.initializer.append(tensor)
                renamed[name] = shared[key]
            if not keep:
                del graph.initializer[place]
                for value in [value for value in graph.input if value.name == name]:
                    graph.input.remove(value)
        for node in readers:
            node.input[:] = [renamed.get(name, name) for name in node.input]


REWRITES = {
    each.__name__: each for each in (name_nodes, fold_weights, gemm_as_matmul, store_weights_once)
}
