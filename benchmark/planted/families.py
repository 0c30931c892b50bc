"""The families of models: how each is drawn, quantized and packaged."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
import onnx

from benchmark.planted import recipes, wrappers
from benchmark.planted.float8 import to_float8
from benchmark.planted.graphs import Graph
from benchmark.planted.special_graphs import FusedGraph, ScoresGraph


class Family(NamedTuple):
    quantize: recipes.Quantize
    graph: type[Graph] = Graph
    wrapper: Callable[[np.random.Generator, onnx.ModelProto], onnx.ModelProto] | None = None
    """What both models are put inside, after the fault is planted."""
    most_error: float = inf
    """Where rounding itself can ruin a model: the share of its spread that a sound one errs by."""
    lacks: str = ""
    """A fault for which it has no place."""


def _pairs(activations: str, weights: str) -> list[tuple[str, str]]:
    return [(a, w) for a in activations.split() for w in weights.split()]


_8_BITS = [("QUInt8", "QUInt8"), ("QUInt8", "QInt8"), ("QInt8", "QInt8")]
_EITHER = [False, True]
_qdq, _qoperator = (partial(partial, recipes.static, form) for form in ("QDQ", "QOperator"))
_dynamic = partial(recipes.dynamic, _EITHER)
_without_ranges = partial(recipes.any_of, [_dynamic, partial(recipes.weight_only, [4, 8])])
_any = partial(recipes.any_of, [_without_ranges, _qdq(_8_BITS, _EITHER)])

FAMILIES = {
    "qdq-8": Family(_qdq(_8_BITS, [False])),
    "qdq-8-per-channel": Family(_qdq(_8_BITS, [True])),
    "qoperator-8": Family(_qoperator(_8_BITS, [False])),
    "qoperator-8-per-channel": Family(_qoperator(_8_BITS, [True])),
    "qdq-16x8": Family(_qdq(_pairs("QUInt16 QInt16", "QUInt8 QInt8"), _EITHER)),
    "qdq-16x16": Family(_qdq(_pairs("QUInt16 QInt16", "QUInt16 QInt16"), _EITHER)),
    "qdq-4": Family(_qdq(_pairs("QUInt8 QUInt16", "QUInt4 QInt4"), _EITHER)),
    "dynamic": Family(partial(recipes.dynamic, [False])),
    "dynamic-per-channel": Family(partial(recipes.dynamic, [True])),
    "weight-only-2": Family(partial(recipes.weight_only, [2]), most_error=0.4),
    "weight-only-4": Family(partial(recipes.weight_only, [4])),
    "weight-only-8": Family(partial(recipes.weight_only, [8])),
    "float8": Family(to_float8, lacks="zero_point"),
    "fused": Family(_dynamic, FusedGraph),
    "fused-by-the-optimizer": Family(partial(recipes.optimized, _dynamic)),
    "offset-scores": Family(_without_ranges, ScoresGraph, most_error=0.15),
    "in-an-if": Family(_any, wrapper=wrappers.in_an_if),
    "in-a-loop": Family(_any, wrapper=wrappers.in_a_loop),
    "in-a-function": Family(_any, wrapper=wrappers.in_a_function),
    "renamed": Family(_any, wrapper=wrappers.renamed),
}
