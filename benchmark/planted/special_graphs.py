"""Random graphs that hold a fused operator, or that end in scores with a shared offset."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from benchmark.planted.graphs import Array, Graph


class FusedGraph(Graph):
    """It starts with an LSTM, or with ORT's Attention or EmbedLayerNormalization."""

    def start(self) -> str:
        self.model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        shape = [self.pick(1, 2, 4), self.pick(3, 5, 8), self.pick(8, 16, 32)]
        self.pick(self.lstm, self.attention, self.embedding)(shape)
        return self.last

    def lstm(self, shape: list[int]) -> None:
        ways, size, width = self.pick(1, 2), self.pick(4, 8, 16), shape[-1]
        weights = [self.weight([ways, 4 * size, n], 1, n) for n in (width, size)]
        direction = "bidirectional" if ways == 2 else self.pick("forward", "reverse")
        inputs = self.input(shape), *weights, *self.maybe_bias([ways, 8 * size])
        self.emit("LSTM", *inputs, hidden_size=size, direction=direction)

    def attention(self, shape: list[int]) -> None:
        width = shape[-1]
        inputs = [self.input(shape), self.weight([width, 3 * width], 1, width)]
        attributes = {"num_heads": self.pick(1, 2, 4), "unidirectional": self.pick(0, 1)}
        self.contrib("Attention", [*inputs, self.bias([3 * width])], shape, 1, **attributes)

    def embedding(self, shape: list[int]) -> None:
        words, width = self.pick(16, 100), shape[-1]
        for name, count in {"ids": words, "segments": 2}.items():
            self.sources[name] = lambda n=count: self.rng.integers(n, size=shape[:2], dtype="i4")  # type: ignore[misc]
            value = helper.make_tensor_value_info(name, TensorProto.INT32, shape[:2])
            self.model.graph.input.append(value)
        tables = [self.weight([rows, width], 1, 1) for rows in (words, 16, 2)]
        inputs = ["ids", "segments", *tables, self.gain([width]), self.bias([width])]
        self.contrib("EmbedLayerNormalization", inputs, shape, 2, epsilon=self.pick(1e-12, 0.5))

    def contrib(
        self, operator: str, inputs: list[str], shape: list[int], count: int, **attributes: Any
    ) -> None:
        """onnx cannot infer its shape. It has `count` outputs, of which only the first is read."""
        self.last, graph = "fused", self.model.graph
        outputs = [self.last, "unread"][:count]
        graph.node.append(
            helper.make_node(operator, inputs, outputs, "n0", domain="com.microsoft", **attributes)
        )
        graph.value_info.append(helper.make_tensor_value_info(self.last, TensorProto.FLOAT, shape))
        self.shapes[self.last] = shape


class ScoresGraph(Graph):
    """It ends as a language model does: all the scores of a row lie far from zero, together."""

    def finish(self) -> None:
        width, classes = self.shape[-1], self.pick(10, 50, 200)
        shared = self.rng.normal(size=(width, 1)) * self.pick(0, 1, 3)
        head = (self.rng.normal(size=(width, classes)) + shared) / np.sqrt(width)
        self.emit("MatMul", self.last, self.initializer(head))
        self.emit("Add", self.last, self.initializer(np.full(classes, self.pick(-100, -30, 50))))

    @staticmethod
    def what_counts(outputs: list[Array]) -> list[Array]:
        return [outputs[0] - outputs[0].mean(-1, keepdims=True), *outputs[1:]]
