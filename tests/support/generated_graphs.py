"""Random reproducers for the property tests, and onnx's own evaluator to run them with."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from quantrepro import normal
from quantrepro.guest.recipe import Recipe
from quantrepro.reduce.storage import reproducer_of

BLOCK = '<domain: "local", opset_import: ["" : 16]> Block (p) => (q) { r = Neg(p) q = Tanh(r) }'
OPTIONS = {"per_channel": True, "nodes_to_exclude": ["a", "b"], "extra_options": {"A": 1, "B": 2}}


class Builder:
    """Each method adds one layer. Every tensor in `widths` has the shape [rows, width]."""

    LAYERS = ("unary", "add", "gemm", "concat", "split", "reshape", "constant", "branch", "loop")

    def __init__(self, draw, rows):
        self.draw, self.rows = draw, rows
        self.widths = {f"in{n}": draw(st.sampled_from([2, 4, 6])) for n in range(2)}
        self.lines, self.weights = [], {}

    def pick(self, width=None):
        return self.draw(st.sampled_from([n for n, w in self.widths.items() if width in (None, w)]))

    def typed(self, name, like=None):
        return f"float[{self.rows},{self.widths[like or name]}] {name}"

    def weight(self, value):
        self.weights[name := f"weight{len(self.weights)}"] = value
        return name

    def emit(self, width, call):
        self.widths[name := f"value{len(self.widths)}"] = width
        self.lines.append(f"[node{len(self.lines)}] {name} = {call}")

    def call(self, x, width):
        self.emit(width, f"local.Block({x})")

    def unary(self, x, width):
        self.emit(width, f"{self.draw(st.sampled_from(['Relu', 'Neg', 'Tanh']))}({x})")

    def add(self, x, width):
        self.emit(width, f"Add({x}, {self.pick(width)})")

    def gemm(self, x, width):
        out = self.draw(st.sampled_from([2, 4, 20]))
        self.emit(out, f"Gemm({x}, {self.weight(normal(width, out))}, {self.weight(normal(out))})")

    def concat(self, x, width):
        self.emit(width + self.widths[y := self.pick()], f"Concat<axis=1>({x}, {y})")

    def split(self, x, width):
        if width % 2 == 0:
            first, second = (f"half{len(self.widths) + n}" for n in range(2))
            self.lines.append(f"{first}, {second} = Split<axis=1>({x})")
            self.widths |= {first: width // 2, second: width // 2}

    def reshape(self, x, width):
        if self.draw(st.booleans()):
            self.lines.append(f"{(shape := f'shape{len(self.lines)}')} = Shape({x})")
        else:
            shape = self.weight(np.array([-1, width]))
        self.emit(width, f"Reshape({x}, {shape})")

    def constant(self, x, width):
        name = f"constant{len(self.lines)}"
        self.lines.append(
            f"{name} = Constant<value = float[{width}] {{{','.join('3' * width)}}}>()"
        )
        self.emit(width, f"Mul({x}, {name})")

    def branch(self, x, width):
        n, y = len(self.lines), self.pick(width)
        then = f"yes () => ({self.typed(f'a{n}', x)}) {{ c{n} = Relu({x}) a{n} = Neg(c{n}) }}"
        otherwise = (
            f"no () => ({self.typed(f'b{n}', x)}) {{ c{n} = Neg({x}) b{n} = Add(c{n}, {y}) }}"
        )
        condition = self.weight(np.array(self.draw(st.booleans())))
        self.emit(width, f"If<then_branch = {then}, else_branch = {otherwise}>({condition})")

    def loop(self, x, width):
        n, y = len(self.lines), self.pick(width)
        body = f"""body (int64 i{n}, bool go{n}, {self.typed(f"old{n}", x)})
            => (bool on{n}, {self.typed(f"new{n}", x)})
            {{ on{n} = Identity(go{n}) sum{n} = Add(old{n}, {y}) new{n} = Tanh(sum{n}) }}"""
        rounds, going = self.weight(np.array(2)), self.weight(np.array(True))
        self.emit(width, f"Loop<body = {body}>({rounds}, {going}, {x})")


@st.composite
def reproducers(draw):
    """With or without a dynamic axis, subgraphs, a function, unused parts and value_info."""
    builder = Builder(draw, rows=draw(st.sampled_from(["batch", 3])))
    inputs = list(builder.widths)
    ir_version, opset = draw(st.sampled_from([(3, 11), (6, 11), (8, 16)]))
    layers = draw(st.lists(st.sampled_from(Builder.LAYERS), min_size=1, max_size=9))
    for layer in ["gemm", *["call"] * (ir_version == 8), *layers]:
        getattr(builder, layer)(x := builder.pick(), builder.widths[x])
    results = list(builder.widths)[len(inputs) :]
    outputs = dict.fromkeys([results[-1], *draw(st.lists(st.sampled_from(results), max_size=3))])
    signature = " => ".join(f"({', '.join(map(builder.typed, s))})" for s in (inputs, outputs))
    graph = onnx.parser.parse_graph(f"secret {signature} {{ {' '.join(builder.lines)} }}")
    for name, value in {**builder.weights, "spare": normal(3)}.items():
        graph.initializer.append(tensor := onnx.numpy_helper.from_array(value, name))
        if ir_version == 3:
            graph.input.append(
                onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims)
            )
    opsets = [onnx.helper.make_opsetid("", opset)]
    proto = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)
    if ir_version == 8:
        proto.opset_import.add(domain="local", version=1)
        proto.functions.append(onnx.parser.parse_function(BLOCK))
    if draw(st.booleans()):
        proto = onnx.shape_inference.infer_shapes(proto)
    samples = [
        {
            name: normal(
                3 if builder.rows == 3 else 4 + n, builder.widths[name], seed=2 * n + place
            )
            for place, name in enumerate(inputs)
        }
        for n in range(draw(st.integers(1, 3)))
    ]
    start = reproducer_of(proto, Path(), samples, Recipe("static", OPTIONS))
    return replace(start, external=frozenset(["weight0"] * draw(st.booleans())))


def evaluated(reproducer):
    """Each sample's tensors by name."""
    evaluator = ReferenceEvaluator(ir.to_proto(reproducer.model))
    return [evaluator.run(None, sample, intermediate=True) for sample in reproducer.samples]


def tracer(reproducer):
    tensors = evaluated(reproducer)
    return lambda name: [np.asarray(each[name]) for each in tensors]
