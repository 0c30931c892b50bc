"""Small models, and triage's answer, for the tests of numbers."""

import json

import numpy as np
import onnx
from onnx import numpy_helper

from quantrepro import normal, save_graph
from tests.support.small_cases import LATEST

UNSIGNED = ["--option=weight_type=QUInt8"]
STATIC = ["--static", *UNSIGNED, "--option=activation_type=QUInt8"]
DYNAMIC = ["--dynamic", *UNSIGNED]
"""Recipes that every CPU computes alike."""


class Answer:
    def __init__(self, printed, path):
        self.said = " ".join(printed.split())
        lines = map(json.loads, path.read_text("utf-8").splitlines()) if path.exists() else []
        self.lines = {line["ort"]: line for line in lines}
        self.verdicts = {release: line["verdict"] for release, line in self.lines.items()}

    def __getitem__(self, field):
        return self.lines[LATEST][field]

    @property
    def flaw(self):
        first = self["flaws"][0]
        return first["kind"], first["operator"], first["cause"]


def save_mlp(path, **options):
    graph = """(float[N,16] x) => (float[N,8] y) {
        hidden = Gemm(x, first, bias)
        bent = LeakyRelu<alpha=0.3>(hidden)
        y = MatMul(bent, second)
    }"""
    weights = {"first": normal(16, 32, scale=0.25), "second": normal(32, 8, seed=1, scale=0.2)}
    save_graph(path, graph, weights, bias=normal(32, seed=2), **options)
    np.save(path.with_name("x.npy"), normal(4, 16, 16, seed=3))
    return path


def edit(path, weight=None, change=None, nodes=None):
    """Change one of a model's initializers, or its nodes."""
    model = onnx.load(path)
    if weight:
        [tensor] = [each for each in model.graph.initializer if each.name == weight]
        old = numpy_helper.to_array(tensor)
        tensor.CopyFrom(numpy_helper.from_array(np.asarray(change(old), old.dtype), weight))
    for node in model.graph.node if nodes else ():
        nodes(node)
    onnx.save(model, path)
