"""What a hunt varies in a recipe: the quantizer, its types, and each documented option."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

import onnx

from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.models import MULTIPLYING
from quantrepro.guest.options import EXTRA
from quantrepro.guest.recipe import Recipe
from quantrepro.hunt.graphs.assembly import Graph

Options = dict[str, Any]
Draw = Callable[[Random, Graph], Options]

QDQ, QOPERATOR, DYNAMIC, NBITS = "QDQ", "QOperator", "dynamic", "nbits"
OPTIMIZE = "optimize_model"
"""Old releases optimize first by default, and later ones cannot."""
PRE_PROCESS = "pre_process"
"""Among a setting's options, this key holds those of `quant_pre_process`."""


class Quantizer(NamedTuple):
    mode: str
    options: Options
    share: float
    openers: Sequence[str]
    """Pieces that it quantizes wherever they are. Many others only follow such a one."""
    opened: float
    """The share of graphs that are sure to have one."""


_MATMULS = ("MatMul", "MatMul", "dense layer", "scaled MatMul", "tied weights")
_PRODUCTS = (*_MATMULS[1:3], "Conv", "Conv", "Gemm")
_LAYERS = ("embedding", "LSTM", "Attention", "EmbedLayerNormalization", "self-attention")
QUANTIZERS = {
    QDQ: Quantizer("static", {"quant_format": QDQ}, 0.38, (*_PRODUCTS, "Add", "Mul"), 0.75),
    QOPERATOR: Quantizer(
        "static", {"quant_format": QOPERATOR}, 0.36, (*_PRODUCTS, "Add", "Mul"), 0.9
    ),
    DYNAMIC: Quantizer("dynamic", {}, 0.16, (*_MATMULS, *_PRODUCTS[2:], *_LAYERS), 1),
    NBITS: Quantizer("nbits", {}, 0.1, (*_MATMULS, "embedding"), 1),
}


class Setting(NamedTuple):
    quantizers: Sequence[str]
    draw: Draw
    share: float
    group: str = ""
    """A recipe has at most one setting of a group, and exactly one of the group `types`."""


TYPES, PER_CHANNEL = "types", "per_channel"
COMMON_TYPES = (
    *("uint8", "uint8 and int8", "int8", "uint8 weights", "int8 weights"),
    *("asymmetric blocks", "symmetric blocks"),
)
"""With or without `per_channel`, and with no other setting, these make the common recipes."""
_STATIC, _EIGHT_BITS = (QDQ, QOPERATOR), (QDQ, QOPERATOR, DYNAMIC)


def _one_of(key: str, *values: Any, **fixed: Any) -> Draw:
    """An option that starts with a capital goes into `extra_options`."""
    return lambda random, graph: {key: random.choice(values), **fixed}


def _types(
    activations: str, weights: str, share: float, quantizers: Sequence[str], **more: Any
) -> Setting:
    return Setting(
        quantizers,
        _one_of("activation_type", activations, weight_type=weights, **more),
        share,
        TYPES,
    )


def _some(random: Random, names: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(filter(None, names)))
    return random.sample(distinct, random.randint(1, max(1, len(distinct) - 1))) if distinct else []


def _nodes(key: str) -> Draw:
    return lambda random, graph: {key: _some(random, [node.name for node in _computing(graph)])}


def _operators(key: str) -> Draw:
    return lambda random, graph: {key: _some(random, [n.op_type for n in _computing(graph)])}


def _computing(graph: Graph) -> list[onnx.NodeProto]:
    return [node for node in nodes_of(graph.model.graph) if node.op_type != "Constant"]


def _stride(random: Random, graph: Graph) -> Options:
    count = len(graph.batches)
    return {"CalibStridedMinMax": random.choice([n for n in (1, 2, 3) if not count % n])}


def _overrides(random: Random, graph: Graph) -> Options:
    products = [node for node in graph.model.graph.node if node.op_type in MULTIPLYING]
    names = [name for node in products for name in [*node.input[:2], *node.output]]
    name = random.choice(names or [graph.model.graph.output[0].name])
    choices: list[Options] = [{"symmetric": True}, {"rmin": -6.0, "rmax": 8.0}]
    choices += [{"quant_type": each} for each in ("QUInt8", "QInt8", "QUInt16")]
    if any(t.name == name and t.dims[1:] for t in graph.model.graph.initializer):
        choices += [{"quant_type": "QInt8", "axis": 0, "symmetric": True}, {"reduce_range": True}]
    return {"TensorQuantOverrides": {name: [random.choice(choices)]}}


def _flag(key: str, quantizers: Sequence[str], share: float = 0.06) -> dict[str, Setting]:
    return {key: Setting(quantizers, _one_of(key, True), share)}


def _calibration(draw: Draw, share: float = 0.04) -> Setting:
    return Setting(_STATIC, draw, share, "calibration")


SETTINGS: dict[str, Setting] = {
    "uint8": _types("QUInt8", "QUInt8", 3, _STATIC),
    "uint8 and int8": _types("QUInt8", "QInt8", 3, _STATIC),
    "int8": _types("QInt8", "QInt8", 3, _STATIC),
    "uint16 and uint8": _types("QUInt16", "QUInt8", 0.4, [QDQ]),
    "int16 and int8": _types("QInt16", "QInt8", 0.3, [QDQ]),
    "int16": _types("QInt16", "QInt16", 0.3, [QDQ]),
    "uint8 and uint4": _types("QUInt8", "QUInt4", 0.3, [QDQ]),
    "int8 and int4": _types("QInt8", "QInt4", 0.3, [QDQ]),
    "float8": _types("QFLOAT8E4M3FN", "QFLOAT8E4M3FN", 0.1, [QDQ], calibrate_method="Distribution"),
    "uint8 weights": Setting([DYNAMIC], _one_of("weight_type", "QUInt8"), 1, TYPES),
    "int8 weights": Setting([DYNAMIC], _one_of("weight_type", "QInt8"), 1, TYPES),
    "4-bit weights": Setting([DYNAMIC], _one_of("weight_type", "QUInt4", "QInt4"), 0.04, TYPES),
    "asymmetric blocks": Setting(
        [NBITS], _one_of("block_size", 16, 32, 32, 64, 128, 256, 512, is_symmetric=False), 1, TYPES
    ),
    "symmetric blocks": Setting(
        [NBITS], _one_of("block_size", 16, 32, 32, 64, 128, 256, 512, is_symmetric=True), 1, TYPES
    ),
    **_flag(PER_CHANNEL, _EIGHT_BITS, 0.3),
    **_flag("reduce_range", _EIGHT_BITS, 0.15),
    **_flag("use_external_data_format", list(QUANTIZERS), 0.03),
    **_flag(OPTIMIZE, _EIGHT_BITS, 0.05),
    "nodes_to_exclude": Setting(list(QUANTIZERS), _nodes("nodes_to_exclude"), 0.08, "choice"),
    "nodes_to_quantize": Setting(_EIGHT_BITS, _nodes("nodes_to_quantize"), 0.04, "choice"),
    "op_types_to_quantize": Setting(
        _EIGHT_BITS, _operators("op_types_to_quantize"), 0.08, "choice"
    ),
    "Entropy": _calibration(_one_of("calibrate_method", "Entropy")),
    "Percentile": _calibration(_one_of("calibrate_method", "Percentile")),
    "Distribution": _calibration(_one_of("calibrate_method", "Distribution"), 0.01),
    "CalibPercentile": _calibration(
        _one_of("CalibPercentile", 99.0, 97.0, calibrate_method="Percentile"), 0.03
    ),
    "CalibMovingAverage": _calibration(_one_of("CalibMovingAverage", True)),
    "CalibMovingAverageConstant": _calibration(
        _one_of("CalibMovingAverageConstant", 0.2, 0.9, CalibMovingAverage=True), 0.02
    ),
    "CalibMaxIntermediateOutputs": _calibration(_one_of("CalibMaxIntermediateOutputs", 1, 2, 3)),
    "CalibStridedMinMax": _calibration(_stride),
    **_flag("CalibTensorRangeSymmetric", _STATIC),
    **_flag("ActivationSymmetric", _EIGHT_BITS, 0.12),
    **_flag("ActivationRestrictedAsymmetric", _STATIC, 0.05),
    "WeightSymmetric": Setting(_EIGHT_BITS, _one_of("WeightSymmetric", True, False), 0.15),
    **_flag("ForceQuantizeNoInputCheck", _EIGHT_BITS, 0.15),
    "MatMulConstBOnly": Setting(_EIGHT_BITS, _one_of("MatMulConstBOnly", True, False), 0.08),
    **_flag("EnableSubgraph", [DYNAMIC], 0.03),
    **_flag("extra.Sigmoid.nnapi", [QOPERATOR], 0.04),
    "MinimumRealRange": Setting(_STATIC, _one_of("MinimumRealRange", 1e-4, 0.01, 1.0), 0.06),
    **_flag("AddQDQPairToWeight", [QDQ], 0.08),
    **_flag("DedicatedQDQPair", [QDQ], 0.1),
    **_flag("QDQKeepRemovableActivations", [QDQ]),
    **_flag("QDQDisableWeightAdjustForInt32Bias", [QDQ], 0.04),
    **_flag("UseQDQContribOps", [QDQ]),
    "QuantizeBias": Setting([QDQ], _one_of("QuantizeBias", False), 0.04),
    "BlockSize": Setting([QDQ], _one_of("BlockSize", 4, 16, 32), 0.03),
    "OpTypesToExcludeOutputQuantization": Setting(
        [QDQ], _operators("OpTypesToExcludeOutputQuantization"), 0.06
    ),
    "QDQOpTypePerChannelSupportToAxis": Setting(
        [QDQ],
        _one_of("QDQOpTypePerChannelSupportToAxis", {"MatMul": 0}, {"MatMul": 1}, per_channel=True),
        0.04,
    ),
    "TensorQuantOverrides": Setting([QDQ], _overrides, 0.08),
    "pre-processing": Setting(list(QUANTIZERS), _one_of(PRE_PROCESS, {}), 0.06, PRE_PROCESS),
    "part of pre-processing": Setting(
        list(QUANTIZERS),
        _one_of(
            PRE_PROCESS,
            *(
                {key: True}
                for key in (
                    "skip_symbolic_shape",
                    "skip_optimization",
                    "skip_onnx_shape",
                    "auto_merge",
                    "save_as_external_data",
                )
            ),
        ),
        0.04,
        PRE_PROCESS,
    ),
    "bits": Setting([NBITS], _one_of("bits", 2, 8, 8), 0.25),
    "accuracy_level": Setting([NBITS], _one_of("accuracy_level", 1, 2, 3, 4, 4), 0.25),
    "QDQ blocks": Setting([NBITS], _one_of("quant_format", QDQ), 0.25, "format"),
    "channel_wised_quantize": Setting(
        [NBITS], _one_of("channel_wised_quantize", True, quant_format=QDQ), 0.04, "format"
    ),
    "blocks of Gather": Setting(
        [NBITS], _one_of("op_types_to_quantize", ["MatMul", "Gather"], ["Gather"]), 0.3, "choice"
    ),
    "nodes_to_include": Setting([NBITS], _nodes("nodes_to_include"), 0.04),
    "quant_axes": Setting(
        [NBITS],
        _one_of("quant_axes", [["MatMul", 0], ["Gather", 0]], [["MatMul", 0], ["Gather", 1]]),
        0.1,
    ),
}


def recipe_for(quantizer: str, settings: Sequence[str], random: Random, graph: Graph) -> Recipe:
    """Where two settings give the same option, the earlier one decides."""
    mode, given = QUANTIZERS[quantizer][:2]
    for name in settings:
        given = {
            **given,
            **{k: v for k, v in SETTINGS[name].draw(random, graph).items() if k not in given},
        }
    first = given.get(PRE_PROCESS)
    given = {key: value for key, value in given.items() if key != PRE_PROCESS and value != []}
    extra = {key: value for key, value in given.items() if key[0].isupper() or "." in key}
    options = {key: value for key, value in given.items() if key not in extra}
    options |= {EXTRA: extra} if extra else {}
    if quantizer != NBITS:
        options.setdefault(OPTIMIZE, False)
    return Recipe(mode, options, first)
