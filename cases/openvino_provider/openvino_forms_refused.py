"""A quantized model does not load on OpenVINO, which lacks the form of one of its nodes.

The provider claims the node, and OpenVINO then cannot translate it. By then it is too late to leave
it to the CPU. The float models load there.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

TYPES = ("Fail", "RuntimeException")
STATISTICS = Raises(
    TYPES,
    "LayerNormalization expects 1 output tensor",
    means="OpenVINO refuses a LayerNormalization that also gives its mean and its deviation.",
)
PAD_AXES = Raises(
    TYPES,
    "length of pads_begin mismatches with rank of input",
    means="OpenVINO ignores a Pad's `axes`, and so wants pads for every axis.",
)
VECTOR = Raises(
    TYPES,
    "data and indices rank must be equal",
    means="OpenVINO gives the quantized product of a vector one axis too many.",
)


@case.model()
def statistics(path: Path) -> None:
    graph = """(float[1,2] x) => (float[1,2] y) {
        y, mean, inverse = LayerNormalization(x, gain, bias)
    }"""
    save_graph(path, graph, opset=17, gain=abs(normal(2)), bias=normal(2))


@case.model()
def two_axes(path: Path) -> None:
    graph = '(float[1,2,1,2] x) => (float[1,4,1,4] y) { y = Pad(x, pads, "", axes) }'
    save_graph(path, graph, opset=19, pads=np.ones(4, np.int64), axes=np.array([1, 3], np.int64))


@case.model()
def picked_product(path: Path) -> None:
    graph = """(float[4] x, int64[1] place) => (float[1] y) {
        product = MatMul(x, w)
        y = GatherElements(product, place)
    }"""
    save_graph(path, graph, opset=13, w=normal(4, 8))


def check(trial: Trial, batch: Any) -> None:
    with trial.unsupported_if("without quantizing any operator"):
        quantized = trial.quantize_static([batch], **QDQ_UINT8)
    trial.assert_close(quantized)


@case.scenario(statistics, symptom=STATISTICS)
def minimal(trial: Trial) -> None:
    """A LayerNormalization with three outputs."""
    check(trial, normal(1, 2))


@case.scenario(two_axes, symptom=PAD_AXES)
def pad_axes(trial: Trial) -> None:
    """A Pad of two of the four axes."""
    check(trial, normal(1, 2, 1, 2))


@case.scenario(picked_product, symptom=VECTOR)
def vector(trial: Trial) -> None:
    """A GatherElements behind the MatMul of a vector, in int8 and per channel."""
    signed = trial.using(activation_type="QInt8", weight_type="QInt8", per_channel=True)
    check(signed.using(reduce_range=True), {"x": normal(4), "place": np.array([3], np.int64)})
