"""What a model file holds, and whether this release can load its kind."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Mapping, NamedTuple

from quantrepro.guest.graphs import (
    OLDEST_IR,
    OLDEST_OPSET,
    Array,
    nodes_of,
    subgraphs_of,
    weight_names,
)
from quantrepro.guest.runtimes import CPU, SessionSettings
from quantrepro.judge.obstacles import Obstacle

TYPE_NUMBERS = {"QUInt8": 2, "QInt8": 3, "QUInt16": 4, "QInt16": 5, "QUInt4": 21, "QInt4": 22}
"""ONNX's number for each of ORT's integer types."""
LARGE = 32 * 2**20
"""The bytes from which reading a model, or copying it, takes long enough to be avoided."""
MULTIPLYING = ("Conv", "ConvTranspose", "Gemm", "MatMul")
CONVERSIONS = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
_QUANTIZED = re.compile(r"uantize|^Q[A-Z]|Integer|NBits|Bnb4|FpQ4")
_CONTRIB, _ML = "com.microsoft", "ai.onnx.ml"
_CHOOSING = {"NonMaxSuppression", "NonZero", "Compress", "Unique", "TopK", "Loop"}


class Summary(NamedTuple):
    inputs: dict[str, list[int]]
    """Those that must be fed, each with the places of its axes of any size."""
    opset: int
    """That of the default domain. A model that does without the domain has the oldest."""
    ml_opset: int
    ir_version: int
    quantized_nodes: int
    quantized_operators: tuple[str, ...]
    lengths_vary: bool
    """Whether it has an operator after which ordinary rounding can change a length."""
    contrib_operators: tuple[str, ...]
    """Those of ORT's own domain, which has one opset however many operators it gains."""
    float16_tensors: int
    """How many of its inputs, outputs, weights, constants and casts are float16."""
    float16_inputs: frozenset[str]
    external_files: tuple[str, ...]
    """Those that hold its weights, from its own folder."""

    @property
    def external_data(self) -> bool:
        return bool(self.external_files)

    def fitted(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """Return the feeds with float32 rounded to float16 where this model takes that."""
        return {
            name: value.astype("float16")
            if name in self.float16_inputs and getattr(value, "dtype", None) == "float32"
            else value
            for name, value in feeds.items()
        }


def is_quantized(node: Any) -> bool:
    return bool(_QUANTIZED.search(node.op_type))


def summarize(path: Path) -> Summary:
    status = Path(path).stat()
    if status.st_size < LARGE:  # a small file can be written twice within one tick of the clock
        return _summarize(path)
    return _summarize_once(Path(path).absolute(), status.st_mtime_ns, status.st_size)


def file_size(path: Path) -> int:
    """Return a model's bytes, with its external data."""
    return sum(file.stat().st_size for file in [path, *external_files(path)])


def external_files(path: Path) -> list[Path]:
    files = (path.parent / name for name in summarize(path).external_files)
    return [file for file in files if file.exists()]


@lru_cache(maxsize=16)
def _summarize_once(path: Path, *version: int) -> Summary:
    return _summarize(path)


def _summarize(path: Path) -> Summary:
    import onnx

    model = onnx.load(str(path), load_external_data=False)
    nodes = [
        node for body in [model.graph, *getattr(model, "functions", ())] for node in nodes_of(body)
    ]
    constants = weight_names(model.graph)
    axes = {v.name: v.type.tensor_type.shape.dim for v in model.graph.input}
    free = {name: [n for n, axis in enumerate(axes[name]) if axis.dim_value <= 0] for name in axes}
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    half, stored = onnx.TensorProto.FLOAT16, _stored_tensors(model.graph, nodes)
    types = [
        *(v.type.tensor_type.elem_type for v in [*model.graph.input, *model.graph.output]),
        *(tensor.data_type for tensor in stored),
        *(
            a.i
            for node in nodes
            if node.op_type == "Cast"
            for a in node.attribute
            if a.name == "to"
        ),
    ]
    apart = (tensor for tensor in stored if tensor.data_location == onnx.TensorProto.EXTERNAL)
    places = (entry for tensor in apart for entry in tensor.external_data)
    return Summary(
        {name: places for name, places in free.items() if name not in constants},
        opsets.get("", opsets.get("ai.onnx", OLDEST_OPSET)),
        opsets.get(_ML, 1),
        model.ir_version,
        sum(map(is_quantized, nodes)),
        tuple(sorted({node.op_type for node in nodes if is_quantized(node)})),
        any(node.op_type in _CHOOSING for node in nodes),
        tuple(sorted({node.op_type for node in nodes if node.domain == _CONTRIB})),
        types.count(half),
        frozenset(v.name for v in model.graph.input if v.type.tensor_type.elem_type == half),
        tuple(dict.fromkeys(entry.value for entry in places if entry.key == "location")),
    )


def _stored_tensors(graph: Any, nodes: list[Any]) -> list[Any]:
    """Return the initializers, those of subgraphs included, and the tensors in attributes."""
    graphs = [graph, *(inner for node in nodes for inner in subgraphs_of(node))]
    held = [each.t for node in nodes for each in node.attribute if each.HasField("t")]
    return [*(tensor for each in graphs for tensor in each.initializer), *held]


def content_digest(path: Path) -> str:
    """Return what is equal for two models with the same nodes and weights, in any order."""
    import onnx

    def parts(graph: Any) -> list[bytes]:
        found = [tensor.SerializeToString() for tensor in graph.initializer]
        for node in graph.node:
            for inner in subgraphs_of(node):
                found += parts(inner)
                inner.Clear()
            found.append(node.SerializeToString())
        return found

    graph = onnx.load(str(path), load_external_data=False).graph
    if any(tensor.external_data for tensor in graph.initializer):
        graph = onnx.load(str(path)).graph
        graph.node.add(name="with external data")
    return hashlib.sha256(b"".join(sorted(parts(graph)))).hexdigest()


def too_new(model: Summary) -> str | None:
    """Return why this stack cannot take such a model, found by offering it an empty one."""
    import onnx

    if model.opset > onnx.defs.onnx_opset_version():
        return Obstacle.NO_OPSET_IN_ONNX.named(model.opset)
    for operator in model.contrib_operators:
        if "is not a registered" in (refusal_of(operator=operator) or ""):
            return Obstacle.NO_OPERATOR.named(operator)
    if model.ml_opset > 1 and refusal_of(ml_opset=model.ml_opset) and not refusal_of():
        return Obstacle.NO_OPSET_OF_DOMAIN.named(model.ml_opset, _ML)
    # A build that loads nothing at all is broken, which is another matter.
    if (model.opset <= OLDEST_OPSET and model.ir_version <= OLDEST_IR) or refusal_of():
        return None
    if refusal_of(ir=model.ir_version):
        return Obstacle.NO_IR_VERSION.named(model.ir_version)
    if refusal_of(model.opset, model.ir_version):
        return Obstacle.NO_OPSET.named(model.opset)
    return None


@lru_cache(maxsize=None)
def refusal_of(
    opset: int = OLDEST_OPSET, ir: int = OLDEST_IR, operator: str = "", ml_opset: int = 1
) -> str | None:
    """Return what ORT says against a model of one node: Identity, or one of its own operators."""
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    domain = _CONTRIB if operator else ""
    node = helper.make_node(operator or "Identity", ["x"], ["y"], domain=domain)
    opsets = [helper.make_opsetid(*pair) for pair in {domain: 1, "": opset, _ML: ml_opset}.items()]
    model = helper.make_model(helper.make_graph([node], "probe", [x], [y]), opset_imports=opsets)
    model.ir_version = ir
    try:
        CPU.open(model.SerializeToString(), SessionSettings())
    except Exception as error:
        return str(error)
    return None


def names_read_by(node: Any) -> list[str]:
    """Return a node's inputs, and what its subgraphs read from outside themselves."""
    names = [name for name in node.input if name]
    for graph in subgraphs_of(node):
        own = {value.name for value in graph.input} | {tensor.name for tensor in graph.initializer}
        own.update(name for inner in graph.node for name in inner.output)
        read = [name for inner in graph.node for name in names_read_by(inner)]
        names += [name for name in [*read, *(v.name for v in graph.output)] if name not in own]
    return list(dict.fromkeys(names))
