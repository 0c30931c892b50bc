"""Random chains of one to three nodes, for the naive loop. It shares nothing with the hunt.

Every operator that ORT's quantizer registers is here, with its attributes and optional inputs drawn
at random from all that ONNX allows. A draw that is not valid is thrown away by the caller.
"""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

OPSETS = (11, 12, 13, 13, 14, 17, 18, 19, 21)
SIZES = (1, 2, 3, 4, 4, 5, 6, 8)


class Unfit(Exception):
    """The operator cannot follow the last one."""


class Chain:
    """A graph under construction. `last` is the tensor that the next node reads."""

    def __init__(self, rng: random.Random, shape: list[int], opset: int) -> None:
        self.rng, self.opset = rng, opset
        self.numbers = np.random.default_rng(rng.getrandbits(32))
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[str] = []
        self.feed: dict[str, NDArray[Any]] = {}
        self.shape = shape
        values = self.normal(shape) + rng.choice([0, 0, 0, 2, -2])
        self.last = self.input(np.abs(values) if self.maybe(0.1) else values)
        self.earlier = [(self.last, shape)]
        self.is_float = True
        self.declared: list[int] = []  # the output shape of ORT's own operator, if there is one

    def maybe(self, chance: float = 0.5) -> bool:
        return self.rng.random() < chance

    def normal(self, shape: list[int]) -> NDArray[np.float32]:
        return np.asarray(self.numbers.standard_normal(shape), np.float32)

    def input(self, values: NDArray[Any]) -> str:
        name = f"x{len(self.inputs)}"
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, values.shape))
        self.feed[name] = values
        return name

    def constant(self, values: Any, dtype: Any = np.float32) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def ints(self, values: Any) -> str:
        return self.constant(values, np.int64)

    def operand(self, shape: list[int], constant: float = 0.85) -> str:
        """Return a constant, or else an earlier tensor of this shape or a new input."""
        if self.maybe(constant):
            return self.constant(self.normal(shape))
        alike = [name for name, known in self.earlier if known == shape]
        return self.rng.choice(alike) if alike and self.maybe() else self.input(self.normal(shape))

    def axis(self, rank: int | None = None) -> int:
        rank = len(self.shape) if rank is None else rank
        return self.rng.randrange(-rank, rank)

    def some(self, **choices: Any) -> dict[str, Any]:
        """Give each attribute one of its choices, or leave it out."""
        return {name: self.rng.choice(among) for name, among in choices.items() if self.maybe()}

    def needs(self, condition: bool) -> None:
        if not condition:
            raise Unfit

    def add(self, op: str, *inputs: str, outputs: int = 1, **attributes: Any) -> None:
        names = [f"t{len(self.nodes)}_{index}" for index in range(outputs)]
        given = list(inputs)
        while not given[-1]:
            given.pop()
        self.nodes.append(helper.make_node(op, given, names, f"n{len(self.nodes)}", **attributes))
        self.last = names[0]
        self.outputs += names[1:]

    def model(self) -> onnx.ModelProto:
        """Return the model so far, and note the shape of its last tensor."""
        names = dict.fromkeys([self.last, *self.outputs])
        outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        graph = helper.make_graph(self.nodes, "naive", self.inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        if any(node.domain for node in self.nodes):
            opsets.append(helper.make_opsetid("com.microsoft", 1))
        for node in self.nodes:
            if node.domain:  # onnx cannot infer ORT's own operators
                value = helper.make_tensor_value_info(node.output[0], 1, self.declared)
                graph.value_info.append(value)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        for output in model.graph.output:
            for value in model.graph.value_info:
                if value.name == output.name:
                    output.CopyFrom(value)
        model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
        tensor = model.graph.output[0].type.tensor_type
        self.shape = [dim.dim_value for dim in tensor.shape.dim]
        self.is_float = tensor.elem_type == onnx.TensorProto.FLOAT
        self.needs(bool(self.shape) and 0 < math.prod(self.shape) < 20_000)
        self.earlier.append((self.last, self.shape))
        return model


def window(c: Chain, *, dilations: bool) -> dict[str, Any]:
    c.needs(len(c.shape) >= 3)
    spatial = c.shape[2:]
    kernel = [c.rng.randint(1, min(3, size)) for size in spatial]
    attributes = c.some(strides=[[c.rng.randint(1, 2) for _ in spatial]])
    if dilations:
        attributes |= c.some(dilations=[[c.rng.randint(1, 2) for _ in spatial]])
    if c.maybe(0.25):
        attributes["auto_pad"] = c.rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID", "NOTSET"])
    elif c.maybe():
        attributes["pads"] = [c.rng.randrange(size) for size in kernel * 2]
    return {"kernel_shape": kernel, **attributes}


def conv(c: Chain, op: str) -> None:
    attributes = window(c, dilations=True)
    kernel, channels = attributes["kernel_shape"], c.shape[1]
    group = c.rng.choice([1, *(g for g in range(1, channels + 1) if channels % g == 0)])
    each = c.rng.randint(1, 4)
    first = [each * group, channels // group] if op == "Conv" else [channels, each]
    if c.maybe():
        del attributes["kernel_shape"]
    bias = c.operand([each * group]) if c.maybe() else ""
    c.add(op, c.last, c.operand([*first, *kernel]), bias, group=group, **attributes)


def pool(c: Chain, op: str) -> None:
    attributes = window(c, dilations=op == "MaxPool" or c.opset >= 19) | c.some(ceil_mode=[0, 1])
    own = "storage_order" if op == "MaxPool" else "count_include_pad"
    outputs = 2 if op == "MaxPool" and c.maybe(0.2) else 1
    c.add(op, c.last, outputs=outputs, **attributes, **c.some(**{own: [0, 1]}))


def matmul(c: Chain, op: str) -> None:
    size = c.rng.choice([*SIZES, 16])
    batch = c.rng.choice([[], [], [], c.shape[:-2], [1]])
    if c.maybe(0.15):
        c.needs(len(c.shape) >= 2)
        c.add(op, c.operand([*batch, size, c.shape[-2]]), c.last)
    else:
        c.add(op, c.last, c.operand([c.shape[-1]] if c.maybe(0.1) else [*batch, c.shape[-1], size]))


def gemm(c: Chain, op: str) -> None:
    c.needs(len(c.shape) == 2)
    attributes = c.some(transA=[0, 1], transB=[0, 1], alpha=[1.0, 0.5, -2.0], beta=[1.0, 0.0, 3.0])
    rows, inner = c.shape[::-1] if attributes.get("transA") else c.shape
    size = c.rng.choice(SIZES)
    weight = c.operand([size, inner] if attributes.get("transB") else [inner, size])
    shape = c.rng.choice([[size], [size], [1, size], [rows, size], [rows, 1], [1], []])
    c.add(op, c.last, weight, c.operand(shape) if c.maybe(0.7) else "", **attributes)


def broadcast(c: Chain) -> list[int]:
    shape = [size if c.maybe(0.7) else 1 for size in c.shape]
    return c.rng.choice([c.shape, c.shape, shape, shape[c.rng.randint(0, len(shape)) :]])


def binary(c: Chain, op: str) -> None:
    c.add(op, *c.rng.sample([c.last, c.operand(broadcast(c), 0.5)], 2))


def where(c: Chain, op: str) -> None:
    mask = np.asarray(c.numbers.random(broadcast(c)) < 0.5)
    condition = c.constant(mask, bool) if c.maybe() else c.input(mask)
    c.add(op, condition, *c.rng.sample([c.last, c.operand(broadcast(c), 0.5)], 2))


def plain(c: Chain, op: str) -> None:
    c.add(op, c.last)


def leaky_relu(c: Chain, op: str) -> None:
    c.add(op, c.last, **c.some(alpha=[0.0, 0.2, 2.0, -0.5]))


def scalar(c: Chain, *values: float) -> str:
    """Return an optional input: absent, constant or fed."""
    value = np.asarray(c.rng.choice(values), np.float32)
    return "" if c.maybe(0.25) else c.constant(value) if c.maybe(0.85) else c.input(value)


def clip(c: Chain, op: str) -> None:
    c.add(op, c.last, scalar(c, 0, 0, -1, 0.5, -6), scalar(c, 6, 1, 0.75, 0, -0.5))


def along_axis(c: Chain, op: str) -> None:
    c.add(op, c.last, **c.some(axis=[c.axis()]))


def argmax(c: Chain, op: str) -> None:
    last = c.some(select_last_index=[0, 1]) if c.opset >= 12 else {}
    c.add(op, c.last, **c.some(axis=[c.axis()], keepdims=[0, 1]), **last)


def top_k(c: Chain, op: str) -> None:
    attributes = c.some(axis=[c.axis()], largest=[0, 1], sorted=[1])
    k = c.rng.randint(1, c.shape[attributes.get("axis", -1)])
    c.add(op, c.last, c.ints([k]), outputs=2, **attributes)


def cumsum(c: Chain, op: str) -> None:
    c.add(op, c.last, c.ints(c.axis()), **c.some(exclusive=[0, 1], reverse=[0, 1]))


def split(c: Chain, op: str) -> None:
    attributes: dict[str, Any] = c.some(axis=[c.axis()])
    size = c.shape[attributes.get("axis", 0)]
    c.needs(size > 1)
    cut, sizes = c.rng.randint(1, size - 1), ""
    if c.maybe() and c.opset >= 18:
        attributes["num_outputs"] = 2
    elif c.opset >= 18 or c.maybe(0.7):
        if c.opset >= 13:
            sizes = c.ints([cut, size - cut])
        else:
            attributes["split"] = [cut, size - cut]
    c.add(op, c.last, sizes, outputs=2, **attributes)


def pad(c: Chain, op: str) -> None:
    modes = ["constant", "edge", "reflect", *(["wrap"] if c.opset >= 19 else [])]
    axes = list(range(len(c.shape)))
    named = c.opset >= 18 and c.maybe(0.3)
    if named:
        axes = c.rng.sample(axes, c.rng.randint(1, len(axes)))
    pads = c.ints([c.rng.choice([0, 0, 0, 0, 1, 1, 2, -1]) for _ in axes * 2])
    value = scalar(c, 0, 0, 1.5, -1, 8)
    c.add(op, c.last, pads, value, c.ints(axes) if named else "", **c.some(mode=modes))


def reshape(c: Chain, op: str) -> None:
    total = math.prod(c.shape)
    shapes = [[-1], [0, -1], [1, total], [-1, c.shape[-1]], [1, -1, 1, c.shape[-1]], c.shape[::-1]]
    zero = c.some(allowzero=[0, 1]) if c.opset >= 14 else {}
    c.add(op, c.last, c.ints(c.rng.choice(shapes)), **zero)


def squeeze(c: Chain, op: str) -> None:
    ones = [axis for axis, size in enumerate(c.shape) if size == 1]
    if op == "Squeeze" and (not ones or c.maybe(0.3)):
        c.add(op, c.last)
        return
    axes = [c.rng.choice(ones) if op == "Squeeze" else c.axis(len(c.shape) + 1)]
    if c.opset >= 13:
        c.add(op, c.last, c.ints(axes))
    else:
        c.add(op, c.last, axes=axes)


def transpose(c: Chain, op: str) -> None:
    c.add(op, c.last, **c.some(perm=[c.rng.sample(range(len(c.shape)), len(c.shape))]))


def slice_(c: Chain, op: str) -> None:
    axis, step = c.axis(), c.rng.choice([1, 1, 2, -1])
    start, end = (c.rng.randrange(c.shape[axis]), 99) if step > 0 else (-1, -99)
    steps = c.ints([step]) if step != 1 or c.maybe() else ""
    c.add(op, c.last, c.ints([start]), c.ints([end]), c.ints([axis]), steps)


def resize(c: Chain, op: str) -> None:
    corners = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    attributes = c.some(
        mode=["nearest", "linear", "linear", "cubic"],
        coordinate_transformation_mode=[*corners, "tf_crop_and_resize"],
        nearest_mode=["floor", "ceil", "round_prefer_ceil"],
        extrapolation_value=[0.0, 3.0],
        cubic_coeff_a=[-0.5],
    )
    if c.opset >= 18 and c.maybe(0.3):
        attributes["antialias"] = 1
    rank = len(c.shape)
    scales = [c.rng.choice([0.5, 1.5, 2, 2]) if axis >= rank - 2 else 1 for axis in range(rank)]
    empty = c.constant([]) if c.opset < 13 or c.maybe(0.2) else ""
    roi = empty
    if attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        roi = c.constant([0] * rank + [1] * (rank - 1) + [c.rng.choice([0.8, 1.5])])
    if c.maybe():
        c.add(op, c.last, roi, c.constant(scales), **attributes)
    else:
        sizes = [math.ceil(size * scale) for size, scale in zip(c.shape, scales, strict=True)]
        c.add(op, c.last, roi, empty, c.ints(sizes), **attributes)


def concat(c: Chain, op: str) -> None:
    parts = [c.last, *(c.operand(c.shape, 0.4) for _ in range(c.rng.choice([0, 1, 1, 1, 2])))]
    c.add(op, *c.rng.sample(parts, len(parts)), axis=c.axis())


def gather(c: Chain, op: str) -> None:
    is_table = not c.nodes and c.maybe()
    attributes = c.some(axis=[c.axis()])
    size = c.shape[attributes.get("axis", 0)]
    shape = c.shape if op == "GatherElements" else c.rng.choice([[], [3], [2, 3]])
    indices = np.asarray(c.numbers.integers(-size, size, shape), c.rng.choice([np.int32, np.int64]))
    if is_table:
        c.add(op, c.operand(c.shape, 1), c.input(indices), **attributes)
    else:
        c.add(op, c.last, c.constant(indices, indices.dtype), **attributes)


def channel_norm(c: Chain, op: str) -> None:
    c.needs(len(c.shape) >= 3 and math.prod(c.shape[2:]) > 3)
    size = c.shape[1:2]
    inputs = [c.operand(size), c.operand(size)]
    if op == "BatchNormalization":
        inputs += [c.operand(size, 1), c.constant(np.abs(c.normal(size)) + 0.5)]
    c.add(op, c.last, *inputs, **c.some(epsilon=[1e-3, 0.5]))


def layer_norm(c: Chain, op: str) -> None:
    attributes = c.some(axis=[c.axis()], epsilon=[1e-3, 0.5])
    shape = c.shape[attributes.get("axis", -1) :]
    c.needs(c.opset >= 17 and math.prod(shape) > 3)
    c.add(op, c.last, c.operand(shape), c.operand(shape) if c.maybe() else "", **attributes)


def lstm(c: Chain, op: str) -> None:
    c.needs(len(c.shape) == 3)
    attributes = c.some(
        direction=["forward", "reverse", "bidirectional"], clip=[0.5], input_forget=[0, 1]
    )
    if c.opset >= 14:
        attributes |= c.some(layout=[0])
    ways, hidden = 1 + (attributes.get("direction") == "bidirectional"), c.rng.choice([2, 4])
    attributes |= c.some(activations=[["Sigmoid", "Relu", "Tanh"] * ways])
    steps, batch, size = c.shape
    state = [ways, batch, hidden]
    optional = [
        c.operand([ways, 8 * hidden]) if c.maybe() else "",
        c.constant([steps] * batch, np.int32) if c.maybe(0.3) else "",
        c.operand(state, 0.5) if c.maybe(0.3) else "",
        c.operand(state, 0.5) if c.maybe(0.3) else "",
        c.operand([ways, 3 * hidden]) if c.maybe(0.3) else "",
    ]
    weights = [c.operand([ways, 4 * hidden, inner]) for inner in (size, hidden)]
    outputs = c.rng.randint(1, 3)
    c.add(op, c.last, *weights, *optional, outputs=outputs, hidden_size=hidden, **attributes)


def attention(c: Chain, op: str) -> None:
    c.needs(len(c.shape) == 3 and not any(node.domain for node in c.nodes))
    batch, steps, size = c.shape
    attributes = c.some(unidirectional=[0, 1], scale=[0.05], mask_filter_value=[-100.0])
    attributes |= c.some(qkv_hidden_sizes=[[8, 8, 8]]) if c.maybe(0.3) else {}
    weight = c.constant(c.normal([size, 24]) / math.sqrt(size))
    bias = c.operand([24]) if c.maybe(0.9) else ""
    masks = [np.full(batch, max(1, steps - 1)), np.ones((batch, steps))]
    mask = c.input(c.rng.choice(masks).astype(np.int32)) if c.maybe() else ""
    added = c.operand([batch, 2, steps, steps], 0.5) if c.maybe(0.2) else ""
    c.declared = [batch, steps, 8]
    inputs = [c.last, weight, bias, mask, "", added]
    c.add(op, *inputs, domain="com.microsoft", num_heads=2, **attributes)


def embed_layer_norm(c: Chain, op: str) -> None:
    c.needs(not c.nodes)

    def ids(limit: int) -> str:
        return c.input(c.numbers.integers(0, limit, (2, 4)).astype(np.int32))

    segments, table = (ids(2), c.operand([2, 8], 1)) if c.maybe() else ("", "")
    inputs = [ids(9), segments, c.operand([9, 8], 1), c.operand([4, 8], 1), table]
    inputs += [c.operand([8], 1), c.operand([8], 1), ids(2) if c.maybe() else ""]
    inputs.append(ids(4) if c.maybe(0.3) else "")
    c.declared = [2, 4, 8]
    c.add(op, *inputs, outputs=2, domain="com.microsoft", **c.some(epsilon=[1e-5, 0.5]))
    c.outputs.pop()


OPERATORS: dict[str, Callable[[Chain, str], None]] = {
    "Add": binary,
    "ArgMax": argmax,
    "Attention": attention,
    "AveragePool": pool,
    "BatchNormalization": channel_norm,
    "Clip": clip,
    "Concat": concat,
    "Conv": conv,
    "ConvTranspose": conv,
    "CumSum": cumsum,
    "EmbedLayerNormalization": embed_layer_norm,
    "Flatten": along_axis,
    "Gather": gather,
    "GatherElements": gather,
    "Gemm": gemm,
    "GlobalAveragePool": plain,
    "InstanceNormalization": channel_norm,
    "LSTM": lstm,
    "LayerNormalization": layer_norm,
    "LeakyRelu": leaky_relu,
    "MatMul": matmul,
    "MaxPool": pool,
    "Mul": binary,
    "Pad": pad,
    "Relu": plain,
    "Reshape": reshape,
    "Resize": resize,
    "Sigmoid": plain,
    "Slice": slice_,
    "Softmax": along_axis,
    "Split": split,
    "Squeeze": squeeze,
    "TopK": top_k,
    "Transpose": transpose,
    "Unsqueeze": squeeze,
    "Where": where,
}
# Most operators are quantized only beside one of these, so they are drawn more often.
WEIGHTED = ("MatMul", "MatMul", "MatMul", "Conv", "Conv", "Gemm")


def random_chain(rng: random.Random, needed: tuple[str, ...]) -> tuple[onnx.ModelProto, Chain]:
    """Draw a model that has one of the `needed` operators, if any are given."""
    operators = [
        rng.choice(WEIGHTED if rng.random() < 0.25 else list(OPERATORS))
        for _ in range(rng.randint(1, 3))
    ]
    if needed and not set(needed) & set(operators):
        operators[rng.randrange(len(operators))] = rng.choice(needed)
    for _ in range(8):
        shape = [rng.choice(SIZES) for _ in range(rng.choice([2, 2, 3, 3, 4, 4, 4, 5]))]
        chain = Chain(rng, shape, rng.choice(OPSETS))
        try:
            for op in operators:
                chain.needs(chain.is_float)
                if chain.nodes and chain.maybe(0.1):
                    chain.outputs.append(chain.last)
                OPERATORS[op](chain, op)
                model = chain.model()
        except (Unfit, onnx.shape_inference.InferenceError):
            continue
        return model, chain
    raise Unfit
