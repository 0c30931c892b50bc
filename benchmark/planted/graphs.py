"""Random float graphs of one to six nodes, and data for them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

T = TypeVar("T")
Array = NDArray[Any]
Batch = dict[str, Array]

# Left out, because ORT's own output would not be sound:
# - Gemm with alpha or beta other than 1, which static quantization gets wrong.
# - Clip with bounds that exclude 0. The quantizer replaces it by a range that includes 0.
# - A graph output that a Relu or a Clip also reads. The quantizer gives it their narrower range.
# - MatMul of two activations, whose int8 kernel saturates without VNNI even with reduce_range.
_ANY_RANK = (
    *("matmul", "constant", "activation") * 2,
    *("join", "clip", "leaky_relu", "softmax", "layer_norm", "concat", "transpose", "reshape"),
)
_BY_RANK = {
    2: ("gemm",) * 4,
    3: ("matmul", "conv", "conv", "pool"),
    4: ("conv",) * 6 + ("conv_transpose", "pool", "pool", "global_pool", "batch_norm") * 2,
}


def pick(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


class Graph:
    """A chain with side branches. Each layer's method adds one node that reads `last`."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.model = helper.make_model(
            helper.make_graph([], "graph", [], []),
            opset_imports=[helper.make_opsetid("", 21)],
            ir_version=10,
        )
        self.shapes: dict[str, list[int]] = {}
        self.sources: dict[str, Callable[[], Array]] = {}
        graph, size = self.model.graph, self.pick(1, 2, 3, 3, 4, 4, 5, 6)
        self.last = self.start()
        while len(graph.node) < size:
            getattr(self, self.pick(*_ANY_RANK, *_BY_RANK[len(self.shape)]))()
        self.finish()
        clipped = {node.input[0] for node in graph.node if node.op_type in ("Relu", "Clip")}
        inner = [node.output[0] for node in graph.node[:-1] if node.output[0] not in clipped]
        for name in [self.last, *([self.pick(*inner)] if inner and self.chance(0.15) else [])]:
            graph.output.append(
                helper.make_tensor_value_info(name, TensorProto.FLOAT, self.shapes[name])
            )

    def batches(self, count: int) -> list[Batch]:
        return [{name: draw() for name, draw in self.sources.items()} for _ in range(count)]

    def finish(self) -> None:
        """Add the last layers, for graphs that have a head."""

    @staticmethod
    def what_counts(outputs: list[Array]) -> list[Array]:
        """Return the part of the outputs on which a user would measure the error."""
        return outputs

    @property
    def shape(self) -> list[int]:
        return self.shapes[self.last]

    def pick(self, *choices: T) -> T:
        return pick(self.rng, choices)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def width(self, like: int = 0) -> int:
        """Often `like`, since an axis can be mistaken only for another of its length."""
        return like if 1 < like <= 64 and self.chance(0.4) else self.pick(2, 3, 4, 8, 16, 33, 64)

    def start(self) -> str:
        rows, side = self.pick(1, 1, 2, 4, 8), self.pick(3, 5, 8, 12)
        match self.pick("table", "table", "sequence", "image", "image", "image", "tokens"):
            case "table":
                return self.input([rows, self.width()])
            case "sequence":
                return self.input([rows, side, self.width(side)])
            case "image":
                return self.input([min(rows, 2), self.pick(1, 3, 4, 8), side, self.pick(side, 7)])
        words = self.pick(8, 16, 100)
        self.sources["ids"] = lambda: self.rng.integers(words, size=(rows, side))
        self.model.graph.input.append(
            helper.make_tensor_value_info("ids", TensorProto.INT64, [rows, side])
        )
        self.emit("Gather", self.weight([words, self.width(words)], 1, fan_in=1), "ids")
        return self.last

    def input(self, shape: list[int]) -> str:
        rng, scale = self.rng, self.pick(0.1, 0.5, 1, 1, 1, 3)
        draw: Callable[[], Array] = self.pick(
            lambda: rng.normal(size=shape),
            lambda: rng.normal(size=shape),
            lambda: rng.uniform(size=shape),
            lambda: -np.abs(rng.normal(size=shape)),
            lambda: rng.normal(2, 1, size=shape),
            lambda: rng.exponential(size=shape) - 0.3,
        )
        name = f"x{len(self.sources)}"
        self.sources[name] = lambda: (scale * draw()).astype(np.float32)
        self.shapes[name] = shape
        self.model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def initializer(self, value: Any, dtype: type = np.float32) -> str:
        name = f"w{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def weight(self, shape: list[int], channel_axis: int, fan_in: int) -> str:
        channels = [n if axis == channel_axis else 1 for axis, n in enumerate(shape)]
        spread = self.rng.lognormal(0, self.pick(0.2, 0.5), channels)
        return self.initializer(self.rng.normal(size=shape) * spread / math.sqrt(fan_in))

    def gain(self, shape: list[int]) -> str:
        return self.initializer(self.rng.lognormal(0, 0.4, shape))

    def bias(self, shape: list[int]) -> str:
        return self.initializer(self.rng.normal(0, self.pick(0.1, 0.5), shape))

    def maybe_bias(self, shape: list[int]) -> list[str]:
        return [self.bias(shape)] if self.chance(0.7) else []

    def emit(self, op_type: str, *inputs: str, **attributes: Any) -> None:
        nodes = self.model.graph.node
        self.last = f"{op_type.lower()}{len(nodes)}"
        nodes.append(helper.make_node(op_type, inputs, [self.last], f"n{len(nodes)}", **attributes))
        inferred = onnx.shape_inference.infer_shapes(self.model, strict_mode=True).graph.value_info
        self.shapes[self.last] = [dim.dim_value for dim in inferred[-1].type.tensor_type.shape.dim]

    def matmul(self) -> None:
        if (k := self.shape[-1]) > 1:
            self.emit("MatMul", self.last, self.weight([k, self.width(k)], 1, k))

    def gemm(self) -> None:
        n, transposed = self.width(k := self.shape[1]), self.pick(0, 1)
        weight = self.weight([n, k] if transposed else [k, n], 1 - transposed, k)
        attributes = {"transB": 1} if transposed else {}
        self.emit("Gemm", self.last, weight, *self.maybe_bias([n]), **attributes)

    def window(self, dilated: bool) -> dict[str, list[int]]:
        """Return attributes that fit the input. Lopsided pads keep the shape of some others."""
        sides = self.shape[2:]
        kernel = [min(side, self.pick(1, 2, 3, 3)) for side in sides]
        attributes = {"kernel_shape": kernel}
        if self.chance(0.6):
            attributes["pads"] = [int(self.rng.integers(min(k, 2))) for k in kernel * 2]
        if self.chance(0.4):
            attributes["strides"] = [self.pick(1, 2, 2, 3) for _ in sides]
        if dilated and min(sides) >= 5 and self.chance(0.3):
            attributes["dilations"] = [2] * len(sides)
        return attributes

    def conv(self) -> None:
        channels, window = self.shape[1], self.window(dilated=True)
        group = self.pick(1, 1, 1, channels, 2 - channels % 2)
        out = self.width(channels) if group == 1 else group * self.pick(1, 2)
        shape = [out, channels // group, *window["kernel_shape"]]
        weight = self.weight(shape, 0, math.prod(shape[1:]))
        self.emit("Conv", self.last, weight, *self.maybe_bias([out]), group=group, **window)

    def conv_transpose(self) -> None:
        if max(self.shape[2:]) <= 12 and min(self.shape[2:]) > 1:
            channels, window = self.shape[1], self.window(dilated=False)
            shape = [channels, out := min(self.width(channels), 16), *window["kernel_shape"]]
            weight = self.weight(shape, 1, math.prod(shape) // out)
            self.emit("ConvTranspose", self.last, weight, *self.maybe_bias([out]), **window)

    def pool(self) -> None:
        window = self.window(dilated=False)
        if self.chance(0.5):
            self.emit("MaxPool", self.last, **window)
        else:
            self.emit("AveragePool", self.last, count_include_pad=self.pick(0, 1, 1), **window)

    def global_pool(self) -> None:
        self.emit("GlobalAveragePool", self.last)

    def constant(self) -> None:
        shape = self.pick([], self.shape[-1:], [self.shape[1]] + [1] * (len(self.shape) - 2))
        if self.chance(0.5):
            self.emit("Add", self.last, self.bias(shape))
        else:
            self.emit("Mul", self.last, self.gain(shape))

    def partner(self) -> str:
        """Return an earlier tensor of the same shape, or a new input."""
        alike = [n for n, shape in self.shapes.items() if shape == self.shape and n != self.last]
        return self.pick(*alike) if alike else self.input(self.shape)

    def join(self) -> None:
        self.emit(self.pick("Add", "Add", "Mul", "Sub"), self.last, self.partner())

    def concat(self) -> None:
        self.emit("Concat", self.last, self.partner(), axis=self.pick(1, -1))

    def activation(self) -> None:
        op_type = self.pick("Relu", "Relu", "Relu", "Sigmoid", "Tanh", "HardSigmoid", "Elu")
        attributes = {"HardSigmoid": {"alpha": 0.4}, "Elu": {"alpha": 0.5}}.get(op_type, {})
        self.emit(op_type, self.last, **attributes)

    def clip(self) -> None:
        bounds = self.pick((0, 6), (0, 1), (-1, 1), (-0.5, 2))
        self.emit("Clip", self.last, *map(self.initializer, bounds))

    def leaky_relu(self) -> None:
        self.emit("LeakyRelu", self.last, alpha=self.pick(0.1, 0.2, 0.5))

    def softmax(self) -> None:
        if self.shape[axis := self.pick(1, -1)] > 1:
            self.emit("Softmax", self.last, axis=axis)

    def layer_norm(self) -> None:
        axis = self.pick(-1, -1, 1 - len(self.shape))
        if math.prod(shape := self.shape[axis:]) > 2:  # two numbers always become -1 and 1
            inputs = self.last, self.gain(shape), *self.maybe_bias(shape)
            self.emit("LayerNormalization", *inputs, axis=axis, epsilon=self.pick(1e-5, 1e-3, 0.1))

    def batch_norm(self) -> None:
        shape = self.shape[1:2]
        weights = self.gain(shape), self.bias(shape), self.bias(shape), self.gain(shape)
        self.emit("BatchNormalization", self.last, *weights, epsilon=self.pick(1e-5, 0.1))

    def transpose(self) -> None:
        if (perm := self.rng.permutation(len(self.shape)).tolist()) != sorted(perm):
            self.emit("Transpose", self.last, perm=perm)

    def reshape(self) -> None:
        if len(self.shape) > 2:
            shape = self.pick([self.shape[0], -1], [-1, self.shape[-1]], [*self.shape[:2], -1])
            self.emit("Reshape", self.last, self.initializer(shape, np.int64))
