"""What a model has, in terms that two models can share: operators, neighbours and details."""

import math
from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
import onnx
from onnx import AttributeProto, NodeProto, TensorProto, helper

from quantrepro.guest.graphs import nodes_of, subgraphs_of
from quantrepro.guest.models import is_quantized


class Scope(IntEnum):
    OPERATOR = 0
    NEIGHBOURS = 1
    DETAIL = 2
    """Of one node: an attribute, or what one of its inputs is."""
    WHOLE = 3
    """Of the whole model, such as its opset or its size."""


class Trait(NamedTuple):
    scope: Scope
    text: str
    operators: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    """Regular expressions that are all found in a sentence that speaks of it."""


ROUNDING = ("QuantizeLinear", "DequantizeLinear")
FUSED = Trait(Scope.WHOLE, "a fused operator of ORT's own", cues=("Runtime('s own)? operators",))
FLOAT16 = Trait(Scope.WHOLE, "float16 tensors", cues=("float16",))
OVER_2_GB = Trait(Scope.WHOLE, "over 2 GB of weights", cues=(r"\b2 ?Gi?B",))
_ROLES = {
    **dict.fromkeys(("Conv", "ConvTranspose", "Gemm"), ("input", "weight", "bias")),
    **dict.fromkeys(("MatMul", "MatMulInteger", "ConvInteger"), ("input", "weight")),
    **dict.fromkeys(("QLinearConv", "QLinearMatMul"), ("input", "", "", "weight")),
    "Gather": ("weight",),
}
"""What people call some inputs, where the specification has only a letter."""
_TINY = 1e-5


def operator(name: str) -> Trait:
    return Trait(Scope.OPERATOR, name, (name,))


def neighbours(first: str, second: str) -> Trait:
    return Trait(Scope.NEIGHBOURS, f"{second} after {first}", (first, second))


def detail(name: str, text: str, *cues: str) -> Trait:
    return Trait(Scope.DETAIL, f"{name} {text}", (name,), cues)


def attribute_value(name: str, attribute: str, value: int | str) -> Trait:
    cue = rf"\b{value}\b" if isinstance(value, str) and value.isidentifier() else f"`{attribute}\\b"
    return detail(name, f"with {attribute}={value}", cue)


def bodies_of(model: onnx.ModelProto) -> list[onnx.GraphProto | onnx.FunctionProto]:
    return [model.graph, *model.functions]


def traits_of(model: onnx.ModelProto) -> frozenset[Trait]:
    """Subgraphs and functions count. No external data is read."""
    opset = next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), 0)
    bodies = bodies_of(model)
    uses = Counter(name for body in bodies for node in nodes_of(body) for name in set(node.input))
    walk = _Walk(opset, uses, {function.name for function in model.functions})
    found = {trait for body in bodies for trait in walk.graph(body, ChainMap())}
    return frozenset([*found, *_whole(model, opset, walk.constants)])


def _whole(model: onnx.ModelProto, opset: int, constants: list[TensorProto]) -> Iterator[Trait]:
    for old in (old for old in (11, 13) if 0 < opset < old):
        yield Trait(
            Scope.WHOLE, f"an opset below {old}", cues=(f"below opset {old}|opset is older",)
        )
    for new in range(14, min(opset, 99) + 1):
        yield Trait(Scope.WHOLE, f"opset {new} or later", cues=(rf"opset {new}\b",))
    domains = [each.domain or "ai.onnx" for each in model.opset_import]
    if len(set(domains)) < len(domains):
        yield Trait(Scope.WHOLE, "an opset listed twice", cues=("opset", "twice"))
    if sum(math.prod(each.dims) * _dtype(each).itemsize for each in constants) >= 2**31:
        yield OVER_2_GB
    if any(each.data_location == TensorProto.EXTERNAL for each in constants):
        yield Trait(Scope.WHOLE, "external data", cues=("external|separate file",))
    inputs = [each.type.tensor_type for each in model.graph.input]
    if TensorProto.FLOAT16 in {*(t.elem_type for t in inputs), *(c.data_type for c in constants)}:
        yield FLOAT16
    if any(not axis.dim_value for each in inputs for axis in each.shape.dim):
        yield Trait(
            Scope.DETAIL, "a dynamic axis", cues=(r"dynamic (\w+ )?ax[ie]s|differ in shape",)
        )


class _Walk:
    def __init__(self, opset: int, uses: Mapping[str, int], functions: set[str]) -> None:
        self._opset, self._uses, self._functions = opset, uses, functions
        self.constants: list[TensorProto] = []

    def graph(
        self,
        graph: onnx.GraphProto | onnx.FunctionProto,
        outer: ChainMap[str, NodeProto | TensorProto],
    ) -> Iterator[Trait]:
        sources = outer.new_child({name: node for node in graph.node for name in node.output})
        sources.pop("", None)
        if isinstance(graph, onnx.GraphProto):
            sources.update({tensor.name: tensor for tensor in graph.initializer})
            self.constants += graph.initializer
            for name in (name for out in graph.output for name in _makers(out.name, sources)):
                yield detail(name, "as an output")
        for node in graph.node:
            self.constants += filter(None, [_constant(node)])
            if node.op_type not in self._functions or node.domain == "":
                yield from self._node(node, sources)
            for body in subgraphs_of(node):
                yield from self.graph(body, sources)

    def _node(
        self, node: NodeProto, sources: Mapping[str, NodeProto | TensorProto]
    ) -> Iterator[Trait]:
        name, schema = node.op_type, _schema(node.op_type, self._opset)
        yield operator(name)
        if node.domain == "com.microsoft" and not is_quantized(node):
            yield FUSED
        if not node.name:
            yield detail(name, "without a name", "no names?|unnamed")
        if name == "Concat" and len(node.input) == 1:
            yield detail(name, "with one input", "one input")
        if len(set(given := [*filter(None, node.input)])) < len(given):
            yield detail(name, "that reads a tensor twice", "itself")
        yield from _attributes(node, schema)
        for place, tensor in enumerate(node.input):
            yield from (neighbours(maker, name) for maker in _makers(tensor, sources))
            if tensor:
                shared = self._uses[tensor] > 1
                yield from _input(name, schema, place, _constant(sources.get(tensor)), shared)


def _makers(tensor: str, sources: Mapping[str, NodeProto | TensorProto]) -> Iterator[str]:
    """Yield the operator that makes a tensor, and those before it if that only rounds."""
    for _ in range(3):
        if isinstance(node := sources.get(tensor), NodeProto):
            yield node.op_type
            tensor = node.input[0] if node.op_type in ROUNDING and node.input else ""


def _attributes(node: NodeProto, schema: onnx.defs.OpSchema | None) -> Iterator[Trait]:
    declared = schema.attributes if schema else {}
    if "axis" in declared and all(each.name != "axis" for each in node.attribute):
        yield detail(node.op_type, "with no axis", "no axis|default axis")
    for each in (each for each in node.attribute if each.name.isidentifier()):
        default = declared[each.name].default_value if each.name in declared else AttributeProto()
        is_default = default.type and (each.i, each.f) == (default.i, default.f)
        if each.type == AttributeProto.STRING:
            yield attribute_value(node.op_type, each.name, each.s.decode(errors="replace")[:40])
        elif each.type == AttributeProto.INT:
            yield attribute_value(node.op_type, each.name, each.i)
        if each.type in (each.INT, each.INTS, each.FLOAT) and not is_default:
            yield detail(node.op_type, f"with {each.name}", f"`{each.name}\\b")


def _input(
    name: str,
    schema: onnx.defs.OpSchema | None,
    place: int,
    value: TensorProto | None,
    shared: bool,
) -> Iterator[Trait]:
    formal = schema.inputs[place] if schema and place < len(schema.inputs) else None
    roles = _ROLES.get(name, ("input",))
    is_variadic = not formal or formal.option == formal.option.Variadic
    role = roles[place] if place < len(roles) else ""
    role = role or ("input" if is_variadic or not formal else formal.name)
    if formal and formal.option == formal.option.Optional:
        yield detail(name, f"with its {role} input", rf"\b{role}\b|(as|are) (an input|inputs)")
    if shared:
        cues = () if role == "input" else (r"\b[Ss]har(e|ed|es)\b|two users", role)
        yield detail(name, f"with a shared {role}", *cues)
    if value is None:
        if role != "input":
            yield detail(name, f"with a computed {role}", "comput(es|ed)|another node")
        return
    kind = _dtype(value).name
    yield detail(name, f"with a {len(value.dims)}-D {role}", f"{len(value.dims)}-D")
    if "int" in kind:
        yield detail(
            name, f"with an {kind} {role}".replace("an u", "a u"), rf"\b({kind}|integer)\b"
        )
    if 0 in value.dims:
        yield detail(name, f"with an empty {role}", "empty")
    elif value.data_type == TensorProto.FLOAT and len(some := _first_values(value)):
        if name == "Clip" and ((role == "min" and some[0] > 0) or (role == "max" and some[0] < 0)):
            yield detail(name, "with bounds that leave out zero", "bounds", "zero")
        elif name != "Clip" and len(some) == 1 and some[0] > 0:
            yield detail(name, f"with a positive {role}")
        if role == "weight" and 0 < np.abs(some).max() < _TINY:
            yield detail(name, "with a tiny weight", "tiny")


def _first_values(tensor: TensorProto) -> np.ndarray:
    """Return some of a float32 tensor's values, or none if they are in another file."""
    raw = tensor.raw_data[:4096]
    return np.frombuffer(raw, "<f4", len(raw) // 4) if raw else np.array(tensor.float_data[:1024])


def _constant(source: NodeProto | TensorProto | None) -> TensorProto | None:
    if not isinstance(source, NodeProto):
        return source
    return source.attribute[0].t if source.op_type == "Constant" and source.attribute else None


def _dtype(tensor: TensorProto) -> np.dtype:
    known = tensor.data_type in helper.get_all_tensor_dtypes()
    return helper.tensor_dtype_to_np_dtype(tensor.data_type) if known else np.dtype("V1")


@cache
def _schema(name: str, opset: int) -> onnx.defs.OpSchema | None:
    opset = min(opset, onnx.defs.onnx_opset_version())
    return onnx.defs.get_schema(name, opset) if onnx.defs.has(name, opset) else None
