"""The root causes of the naive loop's failures. The table is model-labelled, from ORT's source.

A row asks what the failure says and what the graph holds, since the hunt's identities are no root
causes: one cause can have several, and several causes can share one.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import onnx

from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.options import flat_options
from quantrepro.guest.recipe import Recipe
from quantrepro.hunt.identity import Identity
from quantrepro.hunt.special_cases import unusual_options
from quantrepro.judge.observation import Observation


class Failed(NamedTuple):
    """One graph's failure, as the hunt's worker and judge saw it."""

    model: onnx.ModelProto
    recipe: Recipe
    identity: Identity
    seen: Observation

    def nodes(self, operator: str) -> list[onnx.NodeProto]:
        return [node for node in nodes_of(self.model.graph) if node.op_type == operator]

    def attribute(self, operator: str, name: str) -> set[Any]:
        attributes = (each for node in self.nodes(operator) for each in node.attribute)
        return {onnx.helper.get_attribute_value(each) for each in attributes if each.name == name}

    def has_input(self, operator: str, place: int) -> bool:
        return any(any(node.input[place : place + 1]) for node in self.nodes(operator))

    def weight_ranks(self, operator: str) -> set[int]:
        names = {node.input[1] for node in self.nodes(operator)}
        return {len(each.dims) for each in self.model.graph.initializer if each.name in names}

    def says(self, pattern: str) -> bool:
        failure = self.seen.failure
        return bool(failure and not self.blames(".") and re.search(pattern, failure.message))

    def blames(self, pattern: str) -> bool:
        """Whether the numbers are wrong, and the flaw's name or its node's operator matches."""
        flaws = self.seen.diagnosis.flaws if self.identity.kind == "wrong numbers" else []
        return bool(flaws and re.search(pattern, flaws[0].name))

    def option(self, name: str) -> Any:
        return flat_options(self.recipe.options).get(name)

    @property
    def has_plain_options(self) -> bool:
        return {*unusual_options(self.recipe)} <= {"per_channel"}

    @property
    def qoperator(self) -> bool:
        return bool(self.option("quant_format") == "QOperator")


ROOT_CAUSES: dict[str, Callable[[Failed], object]] = {
    "a Conv's bias is not stored": lambda f: f.says("no attribute 'data_type'") and f.qoperator,
    "a dynamic Conv's weight is not stored": lambda f: f.says("to be an initializer"),
    "a per-channel QLinearConv ignores weight_type": lambda f: (
        f.identity.kind == "option ignored" and f.identity.variant == "QLinearConv"
    ),
    "a per-channel ConvTranspose has the wrong axis": lambda f: (
        f.says("could not be broadcast") and f.nodes("ConvTranspose") and f.option("per_channel")
    ),
    "a per-channel bias is taken for a vector": lambda f: (
        f.option("per_channel")
        and (f.has_input("Gemm", 2) or f.has_input("LayerNormalization", 2))
        and (
            f.says("truth value|reshape|broadcast|out of bounds|too many indices|For per axis")
            or f.blames("in LayerNormalization")  # where its last axis happens to fit
        )
    ),
    "per-channel needs opset 13": lambda f: f.says("Unrecognized attribute: axis"),
    "a per-channel MatMul's weight is no matrix": lambda f: (
        f.option("per_channel")
        and f.weight_ranks("MatMul") - {2}
        and f.says("zero point|Incompatible dimensions")
    ),
    "a Gemm's alpha scales its bias": lambda f: (
        (f.blames("in Gemm") and f.qoperator and not f.attribute("Gemm", "beta") - {1})
        and f.attribute("Gemm", "alpha") - {1}
    ),
    "a Gemm's beta is lost": lambda f: f.blames("in Gemm") and f.attribute("Gemm", "beta") - {1},
    "a Where gets no DequantizeLinear": lambda f: f.says("unknown init") and f.nodes("Where"),
    "a pool's SAME padding is negative": lambda f: f.says("padding values must be non-negative"),
    "an AveragePool has dilations": lambda f: f.says("Unrecognized attribute: dilations"),
    "an AveragePool counts what overhangs its padding": lambda f: (
        f.blames("in AveragePool") and 1 in f.attribute("AveragePool", "ceil_mode")
    ),
    "an int8 Slice gets the wrong type": lambda f: f.says("output_dtype INT8 does not match"),
    "a Softmax has the old default axis": lambda f: (
        f.blames("in Softmax") and f.qoperator and f.model.opset_import[0].version < 13
    ),
    "a Pad's unused value stays float": lambda f: f.says(r"Optype \(Pad\) bound to different"),
    "a cubic Resize has no 8-bit kernel": lambda f: (
        f.says("Resize node") and b"cubic" in f.attribute("Resize", "mode")
    ),
    "an Attention has no bias": lambda f: (
        f.nodes("Attention")
        and not f.has_input("Attention", 2)
        and f.says("index out|empty string")
    ),
    "an Attention's added bias is lost": lambda f: (
        f.blames("in Attention") and f.has_input("Attention", 5)
    ),
    "an EmbedLayerNormalization's positions are lost": lambda f: (
        f.blames("in EmbedLayerNormalization") and f.has_input("EmbedLayerNormalization", 8)
    ),
    "an LSTM ignores weight_type, and saturates": lambda f: (
        f.option("weight_type") == "QUInt8"
        and (f.blames("in LSTM: sums") or f.identity.variant == "DynamicQuantizeLSTM")
    ),
    "4-bit stacked weights need opset 12": lambda f: f.says(r"of operator \(Max\)"),
    "a Resize's extrapolation value is not quantized": lambda f: (
        f.blames("in Resize") and f.qoperator and _crops(f)
    ),
    "a QDQ Resize's fill is out of range": lambda f: f.blames("in Resize") and _crops(f),
    "a Pad's fill is out of range": lambda f: (
        f.blames("in Pad|in Reshape|in Identity") and f.qoperator and f.has_input("Pad", 2)
    ),
    "an activation's range is forced on an output": lambda f: (
        f.blames("narrow") and _clamps_an_output(f)
    ),
    "a Relu is removed behind a shared range": lambda f: (
        f.blames("in Relu") and f.qoperator and f.has_plain_options
    ),
    "an int8 Relu is removed though it gave only zeros": lambda f: (
        f.blames("in Relu") and f.option("activation_type") == "QInt8" and f.has_plain_options
    ),
    "a Clip is removed with its bound": lambda f: f.blames("quantizer") and f.nodes("Clip"),
}


def _crops(failed: Failed) -> bool:
    return b"tf_crop_and_resize" in failed.attribute("Resize", "coordinate_transformation_mode")


def _clamps_an_output(failed: Failed) -> bool:
    clamped = {node.input[0] for node in [*failed.nodes("Relu"), *failed.nodes("Clip")]}
    return any(output.name in clamped for output in failed.model.graph.output)


def root_cause(failed: Failed) -> str:
    """A failure that no row describes counts as a cause of its own, by its identity."""
    return next(
        (name for name, holds in ROOT_CAUSES.items() if holds(failed)), failed.identity.name
    )
