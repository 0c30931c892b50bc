"""A small model and its data as calls to `onnx.helper`, which every release's onnx has.

onnx's text syntax would be shorter, but old versions lack it or read only part of it.
"""

import keyword
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import NDArray
from onnx import TensorProto

from quantrepro.guest.call_source import literal
from quantrepro.guest.files import MODEL_FILE

Array = NDArray[Any]
Content = tuple[str, tuple[int, ...], bytes]
Formulas = Mapping[Content, str]
"""Expressions that give some arrays, in place of a list of their numbers."""

_MOST_NODES, MOST_NUMBERS = 80, 1500
"""More would not fit in a script however it is laid out, so they are not even written."""
_PARAMETERS = {"op_type", "inputs", "outputs", "name", "doc_string", "domain", "overload"}
"""Those of `make_node`, which an attribute cannot be called."""


class NotInlinable(Exception):
    """The model is too large, or has a part that these calls cannot make."""


def content_of(array: Array) -> Content:
    return array.dtype.str, array.shape, array.tobytes()


def is_numeric(array: Array) -> bool:
    """Whether every version of numpy has its type."""
    return array.dtype.kind in "biuf" and array.dtype.type.__module__ == "numpy"


def inline_source(
    model: onnx.ModelProto, samples: Sequence[Mapping[str, Array]], formulas: Formulas
) -> str:
    """Return source that defines `BATCHES`, and a `save_model` that writes model.onnx."""
    if model.functions:
        raise NotInlinable
    writer = _Writer(formulas)
    graph = writer.graph(model.graph, main=True)
    opsets = (f"helper.make_opsetid({literal(o.domain)}, {o.version})" for o in model.opset_import)
    settings = f"opset_imports=opsets, ir_version={model.ir_version}"
    settings += f", producer_name={literal(model.producer_name)}" if model.producer_name else ""
    lines = ["info = helper.make_tensor_value_info", *writer.lines, f"graph = {graph}"]
    lines += [f"opsets = {_listed(opsets)}", f"model = helper.make_model(graph, {settings})"]
    # The quantizer reads these marks. Other metadata can hold a user's paths.
    if marks := {p.key: p.value for p in model.metadata_props if p.key.startswith("onnx.")}:
        lines.append(f"helper.set_model_props(model, {literal(marks)})")
    lines.append(f'onnx.save(model, "{MODEL_FILE}")')
    batches = (_dictionary({k: writer.array(v) for k, v in each.items()}) for each in samples)
    weights = f"WEIGHTS = {_dictionary(writer.weights)}\n" if writer.weights else ""
    body = "".join(f"\n    {line}" for line in lines)
    return f"{weights}BATCHES = [{', '.join(batches)}]\n\ndef save_model():{body}"


def other_batch_source(first: Mapping[str, Array], shapes: Sequence[Sequence[int]]) -> str:
    """Return source for the batch of these shapes that `other_shapes` cuts from the first."""
    values = {}
    for (name, given), shape in zip(first.items(), shapes, strict=True):
        value = f"BATCHES[0][{literal(name)}]"
        if shape and shape[0] > len(given):
            value = f"np.concatenate([{value}] * 2)"
        if tuple(shape[1:]) != given.shape[1:]:
            value += f"[:, {', '.join(f':{length}' for length in shape[1:])}]"
        values[name] = value
    return _dictionary(values)


def _dictionary(sources: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{literal(key)}: {value}" for key, value in sources.items()) + "}"


def _listed(sources: Iterable[str]) -> str:
    return f"[{', '.join(sources)}]"


def _numbers(array: Array) -> str:
    """Return the numbers with the fewest digits that give the same ones again."""
    return re.sub("(inf|nan)", r"np.\1", ", ".join(map(str, array.flat)))


class _Writer:
    def __init__(self, formulas: Formulas) -> None:
        self.weights: dict[str, str] = {}
        self.lines: list[str] = []
        """The statements that must come before the expressions written so far."""
        self._formulas, self._count = formulas, Counter[str]()

    def graph(self, graph: onnx.GraphProto, *, main: bool = False) -> str:
        self._count["nodes"] += len(graph.node)
        if graph.sparse_initializer or self._count["nodes"] > _MOST_NODES:
            raise NotInlinable
        parts = {
            "nodes": _listed(map(self._node, graph.node)),
            "inputs": _listed(map(_value_info, graph.input)),
            "outputs": _listed(map(_value_info, graph.output)),
            "initializer": self._initializers(graph.initializer, main),
            "value_info": _listed(map(_value_info, graph.value_info)),
        }
        parts = {k: v for k, v in parts.items() if v != "[]" or k in ("nodes", "inputs", "outputs")}
        if main:
            self.lines += [f"{name} = {source}" for name, source in parts.items()]
            parts = {name: name for name in parts}
        nodes, inputs, outputs = (parts.pop(name) for name in ("nodes", "inputs", "outputs"))
        more = [v if k == "initializer" else f"{k}={v}" for k, v in parts.items()]
        return (
            f"helper.make_graph({', '.join([nodes, literal(graph.name), inputs, outputs, *more])})"
        )

    def array(self, array: Array) -> str:
        shape = f".reshape({', '.join(map(str, array.shape))})" if array.ndim > 1 else ""
        if array.dtype.kind in "OSU" and array.size <= MOST_NUMBERS:
            return f"np.array({literal(array.astype(str).tolist())}, object)"
        if not is_numeric(array):
            raise NotInlinable
        dtype = "np.bool_" if array.dtype == bool else f"np.{array.dtype.name}"
        if not array.ndim:
            return f"np.array({_numbers(array)}, {dtype})"
        if array.size > 2 and array.min() == array.max():
            return f"np.full({array.shape}, {_numbers(array.ravel()[:1])}, {dtype})"
        if formula := self._formulas.get(content_of(array)):
            return formula
        self._count["numbers"] += array.size
        if self._count["numbers"] > MOST_NUMBERS:
            raise NotInlinable
        return f"{dtype}([{_numbers(array)}]){shape}"

    def _initializers(self, tensors: Sequence[TensorProto], main: bool) -> str:
        sources = [self._tensor(tensor, tensor.name) for tensor in tensors]
        usual = [
            f"numpy_helper.from_array(WEIGHTS[{literal(k)}], {literal(k)})" for k in self.weights
        ]
        if main and sources and sources == usual:  # its subgraphs have been written by now
            return "[numpy_helper.from_array(array, name) for name, array in WEIGHTS.items()]"
        return _listed(sources)

    def _tensor(self, tensor: TensorProto, key: str) -> str:
        """Its numbers are stored as they were, raw or not, since a quantizer may read only one."""
        if tensor.external_data:
            raise NotInlinable
        while key in self.weights:
            key += "_"
        values, name = f"WEIGHTS[{literal(key)}]", literal(tensor.name)
        array = onnx.numpy_helper.to_array(tensor)
        head = f"helper.make_tensor({name}, {_type(tensor.data_type)}, {list(tensor.dims)}"
        if not (is_numeric(array) or tensor.data_type == TensorProto.STRING):
            packed = ir.serde.TensorProtoTensor(tensor).tobytes()
            self.weights[key] = self.array(np.frombuffer(packed, np.uint8))
            return f"{head}, {values}.tobytes(), raw=True)"
        self.weights[key] = self.array(array)
        if tensor.raw_data or array.dtype in (np.float16, object):
            return f"numpy_helper.from_array({values}, {name})"
        return f"{head}, {values}.ravel().tolist())"

    def _node(self, node: onnx.NodeProto) -> str:
        parts = [*map(literal, [node.op_type, list(node.input), list(node.output)])]
        parts += [f"{k}={literal(v)}" for k in ("name", "domain") if (v := getattr(node, k))]
        for attribute in node.attribute:
            name = attribute.name
            if not name.isidentifier() or keyword.iskeyword(name) or name in _PARAMETERS:
                raise NotInlinable
            value = onnx.helper.get_attribute_value(attribute)
            parts.append(f"{name}={self._attribute(value, next(iter(node.output), name))}")
        return f"helper.make_node({', '.join(parts)})"

    def _attribute(self, value: Any, output: str) -> str:
        match value:
            case int():
                return str(value)
            case float():
                return _numbers(np.array(value, np.float32))
            case bytes():
                return literal(value.decode() if value.isascii() else value)
            case [_, *_] if len(value) <= MOST_NUMBERS:
                return _listed(self._attribute(item, output) for item in value)
            case TensorProto():
                return self._tensor(value, output)
            case onnx.GraphProto():
                source = self.graph(value)
                name = f"body{len(self.lines) + 1}"
                self.lines.append(f"{name} = {source}")
                return name
        raise NotInlinable


def _type(number: int) -> str:
    return f"TensorProto.{TensorProto.DataType.Name(number)}"


def _value_info(info: onnx.ValueInfoProto) -> str:
    name, kind = literal(info.name), info.type.WhichOneof("value")
    if kind is None:
        return f"helper.make_empty_tensor_value_info({name})"
    held, function = info.type, "info"
    if kind == "sequence_type":
        held, function = held.sequence_type.elem_type, "helper.make_tensor_sequence_value_info"
    if not held.HasField("tensor_type"):
        raise NotInlinable
    tensor = held.tensor_type
    axes = [
        a.dim_value if a.HasField("dim_value") else a.dim_param or None for a in tensor.shape.dim
    ]
    shape = literal(axes if tensor.HasField("shape") else None)
    return f"{function}({name}, {_type(tensor.elem_type)}, {shape})"
