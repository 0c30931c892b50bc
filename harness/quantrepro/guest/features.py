"""What a model has beyond its operators, in terms that two models can share.

| Feature | Meaning |
|---|---|
| `Concat>Relu` | A Relu reads a Concat's output, perhaps through Q and DQ nodes. |
| `Gemm.beta`, `Resize.mode=linear` | An attribute that is not at its default. |
| `ConvInteger.weight_type=QInt8` | The type of a quantized operator's weights. |
| `Conv[2]` | An optional input is given. |
| `Conv[2]:computed` | What an input after the first is: `computed`, `shared`, `empty`, `3-D`… |
| `Gemm:unnamed`, `Concat:one-input`, `Concat:same-input` | Something else about a node. |
| `float16`, `opset<11`, `over-2-GB`… | Something about the whole model. |
"""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache
from math import prod
from typing import Any, Iterator, Mapping

from quantrepro.guest.graphs import initializers_within, nodes_of
from quantrepro.guest.models import is_quantized

ROUNDING = ("QuantizeLinear", "DequantizeLinear")
_WEIGHT_TYPES = {2: "QUInt8", 3: "QInt8"}
"""By the numbers that ONNX gives them."""


def all_nodes(model: Any) -> list[Any]:
    """Return the nodes of a model, its subgraphs and its functions, but no call of a function."""
    functions = getattr(model, "functions", ())
    calls = {(function.domain, function.name) for function in functions}
    nodes = (node for body in [model.graph, *functions] for node in nodes_of(body))
    return [node for node in nodes if (node.domain, node.op_type) not in calls]


def operators_of(model: Any) -> set[str]:
    return {node.op_type for node in all_nodes(model)}


def operators_in(feature: str) -> list[str]:
    """Return the operators that a feature speaks of. One of the whole model has none."""
    return [name for name in re.split(r"[.:\[]", feature)[0].split(">") if name[:1].isupper()]


def model_features(model: Any) -> set[str]:
    """Return the features of the model as a whole. No external data is read."""
    import onnx

    nodes, half = all_nodes(model), onnx.TensorProto.FLOAT16
    tensors = _constants(model, nodes).values()
    inputs = [each.type.tensor_type for each in model.graph.input]
    domains = [each.domain or "ai.onnx" for each in model.opset_import]
    opset = _opset(model)
    holds = {
        **{f"opset<{old}": 0 < opset < old for old in (11, 13)},
        **{f"opset>={new}": opset >= new for new in (18, 21, 23)},
        "opset-listed-twice": len(set(domains)) < len(domains),
        "float16": half in [*(t.elem_type for t in inputs), *(t.data_type for t in tensors)],
        "external-data": any(t.data_location == onnx.TensorProto.EXTERNAL for t in tensors),
        "over-2-GB": sum(prod(t.dims) * _bytes_each(t.data_type) for t in tensors) >= 2**31,
        "dynamic-axis": any(not axis.dim_value for t in inputs for axis in t.shape.dim),
        "fused-operator": any(n.domain == "com.microsoft" and not is_quantized(n) for n in nodes),
    }
    return {feature for feature in holds if holds[feature]}


def node_features(model: Any) -> set[str]:
    """Return the features of single nodes, and of each two that follow one another."""
    nodes, opset = all_nodes(model), _opset(model)
    constants = _constants(model, nodes)
    makers = {
        name: node for node in nodes for name in node.output if name and name not in constants
    }
    readers = Counter(name for node in nodes for name in set(node.input))
    found = set()
    for node in (node for node in nodes if node.op_type != "Constant"):
        name, schema = node.op_type, _schema(node.op_type, opset)
        given = [tensor for tensor in node.input if tensor]
        holds = {
            "unnamed": not node.name,
            "one-input": name == "Concat" and len(given) == 1,
            "same-input": len(set(given)) < len(given),
        }
        found |= {f"{name}:{what}" for what in holds if holds[what]}
        found |= {f"{maker}>{name}" for tensor in given for maker in _makers(tensor, makers)}
        found |= {f"{name}.{attribute}" for attribute in _attributes(node, schema)}
        if is_quantized(node):  # whose other inputs are only scales and zero points
            weights = (constants[t] for t in given if t in constants and constants[t].dims[1:])
            types = filter(None, (_WEIGHT_TYPES.get(weight.data_type) for weight in weights))
            found |= {f"{name}.weight_type={each}" for each in types if name != "MatMulNBits"}
        elif schema:
            for place, tensor in list(enumerate(node.input))[1 : len(schema.inputs)]:
                kinds = _kinds(schema.inputs[place], constants.get(tensor), readers[tensor])
                found |= {f"{name}[{place}]{kind}" for kind in kinds if tensor}
    return found


def _makers(tensor: str, makers: Mapping[str, Any]) -> Iterator[str]:
    for _ in range(len(ROUNDING) + 1):
        if node := makers.get(tensor):
            yield node.op_type
            tensor = node.input[0] if node.op_type in ROUNDING and node.input else ""


def _attributes(node: Any, schema: Any) -> Iterator[str]:
    declared = schema.attributes if schema else {}
    for each in (each for each in node.attribute if each.name.isidentifier()):
        default = declared[each.name].default_value if each.name in declared else None
        if (
            default
            and default.type
            and (each.i, each.f, each.s) == (default.i, default.f, default.s)
        ):
            continue
        if each.type == each.STRING and each.s.decode(errors="replace").isidentifier():
            yield f"{each.name}={each.s.decode()[:40]}"
        elif each.type == each.INT and is_quantized(node) and each.name in ("bits", "block_size"):
            yield f"{each.name}={each.i}"
        elif each.type in (each.INT, each.INTS, each.FLOAT) and not _is_required(each, declared):
            yield each.name


def _is_required(attribute: Any, declared: Mapping[str, Any]) -> bool:
    return attribute.name in declared and bool(declared[attribute.name].required)


def _kinds(formal: Any, constant: Any, readers: int) -> Iterator[str]:
    if formal.option == type(formal.option).Optional:
        yield ""
    if constant is None:
        yield ":computed"
        return
    if readers > 1:
        yield ":shared"
    if 0 in constant.dims:
        yield ":empty"
    elif formal.name == "B" and len(constant.dims) > 2:
        yield f":{len(constant.dims)}-D"


def _constants(model: Any, nodes: list[Any]) -> dict[str, Any]:
    stored = [*model.graph.initializer, *initializers_within(model.graph.node)]
    inline = (node for node in nodes if node.op_type == "Constant" and node.attribute)
    return {
        **{name: node.attribute[0].t for node in inline for name in node.output},
        **{tensor.name: tensor for tensor in stored},
    }


def _bytes_each(data_type: int) -> int:
    from onnx import TensorProto

    name = (
        TensorProto.DataType.Name(data_type) if data_type in TensorProto.DataType.values() else ""
    )
    wide = {"DOUBLE": 8, "INT64": 8, "FLOAT": 4, "INT32": 4, "FLOAT16": 2, "BFLOAT16": 2}
    return wide.get(name, 1)


def _opset(model: Any) -> int:
    return next((int(o.version) for o in model.opset_import if o.domain in ("", "ai.onnx")), 0)


@lru_cache(maxsize=None)
def _schema(operator: str, opset: int) -> Any:
    from onnx import defs

    try:
        return defs.get_schema(operator, min(opset, defs.onnx_opset_version()))
    except Exception:  # old releases of onnx raise RuntimeError, and new ones SchemaError
        return None
