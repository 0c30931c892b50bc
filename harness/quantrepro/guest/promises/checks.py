"""What ORT's documentation promises of each option, checked in the quantized model.

Each check yields the ways in which its promise is broken. It says nothing where the documentation
leaves room.
"""

from __future__ import annotations

from typing import Any, Callable, Iterator, NamedTuple

from quantrepro.guest.graphs import nodes_of, subgraphs_of
from quantrepro.guest.models import MULTIPLYING, TYPE_NUMBERS
from quantrepro.guest.numbers.network import attributes_of
from quantrepro.guest.promises.quantized_graph import QuantizedGraph
from quantrepro.judge.flaws import Breach, IgnoredOption


class _Found(NamedTuple):
    """The fields of an `IgnoredOption` that follow the option."""

    breach: Breach
    place: str = ""
    detail: str = ""
    reader: str = ""


Broken = Iterator[_Found]

_LARGEST_INTERNAL = 1024
"""onnx keeps tensors of fewer bytes in the model's own file."""


def broken_promise(made: QuantizedGraph, option: str) -> IgnoredOption | None:
    if option not in PROMISES:
        raise ValueError(f"no promise of {option} can be checked, only of {', '.join(PROMISES)}")
    value = made.options.get(option)
    found = None if value is None else next(PROMISES[option](made, value), None)
    return IgnoredOption(option, *found) if found else None


def _weight_type(made: QuantizedGraph, name: str) -> Broken:
    for _, weights in made.product_weights("LSTM"):
        if weights.type != TYPE_NUMBERS.get(name, weights.type):
            yield _Found(Breach.WEIGHT_TYPE, weights.tensor, reader=weights.user)


def _activation_type(made: QuantizedGraph, name: str) -> Broken:
    for each in made.activations():
        if each.type != TYPE_NUMBERS.get(name, each.type):
            yield _Found(Breach.ACTIVATION_TYPE, each.tensor)


def _per_channel(made: QuantizedGraph, on: bool) -> Broken:
    for node, weights in made.product_weights() if "BlockSize" not in made.options else ():
        many, shape = weights.scale.size > 1, made.original.weights[weights.tensor].dims
        if many != on and min(shape if node.op_type == "MatMul" else shape[:2]) > 1:
            breach = Breach.MANY_SCALES if many else Breach.ONE_SCALE
            yield _Found(breach, weights.tensor, reader=weights.user)


def _reduce_range(made: QuantizedGraph, on: bool) -> Broken:
    for _, weights in made.product_weights() if on else ():
        name = f"{weights.tensor}_quantized"
        if weights.type in (2, 3) and name in made.quantized.weights:
            levels = made.quantized.array(name).astype("int64")
            if levels.max() - levels.min() > 128 or abs(levels).max() > (128, 64)[weights.type - 2]:
                yield _Found(Breach.ALL_EIGHT_BITS, weights.tensor, reader=weights.user)


def _weight_symmetric(made: QuantizedGraph, on: bool) -> Broken:
    reduced = bool(made.options.get("reduce_range"))
    for _, weights in made.product_weights():
        values = made.original.array(weights.tensor)
        one_signed = values.min() * values.max() > 0 and (weights.scale != 1).all()
        if (
            weights.zero_point is not None
            and values.any()
            and weights.is_centred(reduced=reduced) != on
            and (on or one_signed)
        ):
            breach = Breach.ASYMMETRIC_WEIGHTS if on else Breach.SYMMETRIC_WEIGHTS
            yield _Found(breach, weights.tensor, reader=weights.user)


def _symmetric_activations(made: QuantizedGraph, on: bool) -> Broken:
    for each in made.activations() if on and "MinimumRealRange" not in made.options else ():
        # A Relu's range replaces that of its input.
        readers = {node.op_type for node in made.original.consumers.get(each.tensor, ())}
        if not (each.is_centred() or readers & {"Relu", "Clip"}):
            if "ActivationSymmetric" in made.options:
                yield _Found(Breach.ASYMMETRIC_ACTIVATION, each.tensor)
            else:  # each method of calibration has code of its own for this
                method = made.options.get("calibrate_method", "MinMax")
                yield _Found(Breach.ASYMMETRIC_CALIBRATION, each.tensor, str(method))


def _restricted_asymmetric(made: QuantizedGraph, on: bool) -> Broken:
    for each in made.activations() if on and "ActivationSymmetric" not in made.options else ():
        if each.type == TYPE_NUMBERS["QUInt8"] and each.zero_point not in (0, 128):
            yield _Found(Breach.UNRESTRICTED_ZERO_POINT, each.tensor)


def _minimum_range(made: QuantizedGraph, width: float) -> Broken:
    weights = [each for _, each in made.product_weights() if each.zero_point is not None]
    sorts = {Breach.NARROW_ACTIVATION: made.activations(), Breach.NARROW_WEIGHT: weights}
    for breach, tensors in sorts.items():
        for each in tensors:
            if (each.scale * (each.ends[1] - each.ends[0]) < 0.9 * width).any():
                yield _Found(breach, each.tensor)


def _left_in_float(made: QuantizedGraph, left_out: Callable[[Any], bool]) -> Broken:
    for node in filter(left_out, made.original.proto.graph.node):
        name = node.input[1] if node.op_type in MULTIPLYING else ""
        # Weights that are shared with a chosen node may be quantized for that one's sake.
        if (sharing := made.readers_of_matrix(name)) and all(map(left_out, sharing)):
            # A Gemm that is left in float may still become a MatMul with transposed weights.
            consumers = made.quantized.consumers
            readers = [*consumers.get(name, []), *consumers.get(f"{name}_Transposed", [])]
            if not any(each.op_type in MULTIPLYING for each in readers):
                yield _Found(Breach.QUANTIZED_ANYWAY, node.output[0], node.op_type)


def _nodes_to_exclude(made: QuantizedGraph, names: list[str]) -> Broken:
    return _left_in_float(made, lambda node: bool(node.name) and node.name in names)


def _nodes_to_quantize(made: QuantizedGraph, names: list[str]) -> Broken:
    return _left_in_float(made, lambda node: bool(names) and node.name not in names)


def _op_types(made: QuantizedGraph, operators: list[str]) -> Broken:
    split = ["Gemm"] if "MatMul" in operators and not made.is_qdq else []  # into MatMul and Add
    chosen, added = [*operators, *split], made.options.get("nodes_to_include") or ()
    return _left_in_float(
        made, lambda n: bool(operators) and n.op_type not in chosen and n.name not in added
    )


def _constant_b_only(made: QuantizedGraph, on: bool) -> Broken:
    original = made.original
    for node in original.proto.graph.node if on and not made.is_qdq else ():
        computed = node.op_type == "MatMul" and node.input[1] in original.inputs
        if computed and node.name and node.name not in made.by_name:
            yield _Found(Breach.TWO_ACTIVATIONS, node.output[0])


def _subgraphs(made: QuantizedGraph, on: bool) -> Broken:
    main = made.original.proto.graph
    holders = main.node if on and made.mode == "dynamic" else ()
    for body in (body for node in holders for body in subgraphs_of(node)):
        constant = {tensor.name for graph in (body, main) for tensor in graph.initializer}
        for node in body.node:
            due = node.op_type == "MatMul" and node.input[1] in constant and made.is_chosen(node)
            if due and node.name in made.by_name:
                yield _Found(Breach.SUBGRAPH_IN_FLOAT, node.output[0])


def _pairs_on_weights(made: QuantizedGraph, on: bool) -> Broken:
    for _, weights in made.product_weights() if on and made.is_qdq else ():
        if weights.tensor not in made.quantized.weights:
            yield _Found(Breach.INTEGER_WEIGHTS, weights.tensor)


def _dedicated_pairs(made: QuantizedGraph, on: bool) -> Broken:
    for node in made.quantized.proto.graph.node if on and made.is_qdq else ():
        readers = made.quantized.consumers.get(node.output[0], [])
        chosen = [r for r in readers if r.op_type in MULTIPLYING and made.is_chosen(r)]
        shared = node.op_type == "DequantizeLinear" and chosen[1:]
        if shared and made.quantized.piece(node.output).inputs:  # or else it is of weights
            yield _Found(Breach.SHARED_PAIR, node.output[0])


def _outputs_left_in_float(made: QuantizedGraph, operators: list[str]) -> Broken:
    original = made.original
    for name in original.outputs if made.is_qdq else ():
        node, last = original.producers.get(name), made.quantized.producers.get(name)
        quantized = last and last.op_type == "DequantizeLinear" and name not in original.consumers
        if quantized and node and node.op_type in operators:
            multiplies = node.op_type in MULTIPLYING
            yield _Found(Breach.PRODUCT_OUTPUT if multiplies else Breach.OTHER_OUTPUT, name)


def _activations_kept(made: QuantizedGraph, on: bool) -> Broken:
    for node in made.original.proto.graph.node if on and made.is_qdq else ():
        if node.op_type in ("Relu", "Clip") and node.name and node.name not in made.by_name:
            yield _Found(Breach.ACTIVATION_REMOVED, node.output[0])


def _contrib_pairs(made: QuantizedGraph, on: bool) -> Broken:
    for node in made.nodes if on and made.is_qdq else ():
        if node.op_type in ("QuantizeLinear", "DequantizeLinear") and not node.domain:
            yield _Found(Breach.STANDARD_DOMAIN, node.output[0], node.op_type)


def _channel_axes(made: QuantizedGraph, axes: dict[str, int]) -> Broken:
    for node, weights in made.product_weights() if made.is_qdq else ():
        if node.op_type == "MatMul" and "MatMul" in axes and "BlockSize" not in made.options:
            rank = len(made.original.weights[weights.tensor].dims)
            axis = attributes_of(made.quantized.consumers[f"{weights.tensor}_scale"][0]).get("axis")
            if weights.scale.size > 1 and axis is not None and axis % rank != axes["MatMul"] % rank:
                yield _Found(Breach.OTHER_AXIS, weights.tensor)


def _overrides(made: QuantizedGraph, overrides: dict[str, list[dict[str, Any]]]) -> Broken:
    for name, (asked, *others) in overrides.items():
        found = made.parameters(name)
        if others or "axis" in asked or not found or found.zero_point is None:
            continue
        width = found.scale * (found.ends[1] - found.ends[0])
        kept = {
            "quant_type": found.type == TYPE_NUMBERS.get(asked.get("quant_type", ""), found.type),
            "symmetric": not asked.get("symmetric")
            or any(found.is_centred(reduced=r) for r in (False, True)),
            "rmax": (width > 0.45 * asked.get("rmax", 0)).all(),
        }
        is_weight = name in made.original.weights
        breach = Breach.WEIGHT_OVERRIDE if is_weight else Breach.ACTIVATION_OVERRIDE
        for key in (key for key, held in kept.items() if not held):
            yield _Found(breach, name, key)


def _averaging(option: str) -> Callable[[QuantizedGraph, Any], Broken]:
    def check(made: QuantizedGraph, value: Any) -> Broken:
        options, fed = made.options, made.original.inputs
        averages = options.get("CalibMovingAverage") and value != 0.01  # that is the default
        plain = options.get("calibrate_method", "MinMax") == "MinMax"
        others = {"MinimumRealRange", "CalibStridedMinMax", "CalibMaxIntermediateOutputs"} & {
            *options
        }
        names = [each.tensor for each in made.activations() if each.tensor in fed]
        varies = any(len({float(abs(b[n]).max()) for b in made.batches}) > 1 for n in names)
        alone = not {"Relu", "Clip"} & {
            node.op_type for node in nodes_of(made.original.proto.graph)
        }
        if averages and plain and varies and alone and not others and not made.matters(option):
            yield _Found(Breach.SAME_WITHOUT)

    return check


def _external_data(made: QuantizedGraph, on: bool) -> Broken:
    for tensor in made.quantized.proto.graph.initializer if on else ():
        if len(tensor.raw_data) > 2 * _LARGEST_INTERNAL:
            yield _Found(Breach.INTERNAL_WEIGHTS, tensor.name)


def _attribute_of_blocks(attribute: str) -> Callable[[QuantizedGraph, Any], Broken]:
    def check(made: QuantizedGraph, value: Any) -> Broken:
        for node in made.nodes:
            if node.op_type == "MatMulNBits" and attributes_of(node).get(attribute, 0) != value:
                yield _Found(Breach.BLOCK_ATTRIBUTE, node.output[0], attribute)

    return check


def _symmetric_blocks(made: QuantizedGraph, on: bool) -> Broken:
    for node in made.nodes:
        if node.op_type == "MatMulNBits" and any(node.input[3:4]) == on:
            yield _Found(Breach.ZERO_POINTS if on else Breach.NO_ZERO_POINTS, node.output[0])


def _format(made: QuantizedGraph, name: str) -> Broken:
    for node in made.nodes if name == "QDQ" else ():
        if node.op_type.startswith(("QLinear", "QGemm", "MatMulNBits")):
            yield _Found(Breach.QUANTIZED_OPERATOR, node.op_type)


PROMISES: dict[str, Callable[[QuantizedGraph, Any], Broken]] = {
    "quant_format": _format,
    "weight_type": _weight_type,
    "activation_type": _activation_type,
    "per_channel": _per_channel,
    "reduce_range": _reduce_range,
    "nodes_to_exclude": _nodes_to_exclude,
    "nodes_to_quantize": _nodes_to_quantize,
    "op_types_to_quantize": _op_types,
    "use_external_data_format": _external_data,
    "WeightSymmetric": _weight_symmetric,
    "ActivationSymmetric": _symmetric_activations,
    "CalibTensorRangeSymmetric": _symmetric_activations,
    "ActivationRestrictedAsymmetric": _restricted_asymmetric,
    "MinimumRealRange": _minimum_range,
    "MatMulConstBOnly": _constant_b_only,
    "EnableSubgraph": _subgraphs,
    "AddQDQPairToWeight": _pairs_on_weights,
    "DedicatedQDQPair": _dedicated_pairs,
    "OpTypesToExcludeOutputQuantization": _outputs_left_in_float,
    "QDQKeepRemovableActivations": _activations_kept,
    "UseQDQContribOps": _contrib_pairs,
    "QDQOpTypePerChannelSupportToAxis": _channel_axes,
    "TensorQuantOverrides": _overrides,
    "CalibMovingAverage": _averaging("CalibMovingAverage"),
    "CalibMovingAverageConstant": _averaging("CalibMovingAverageConstant"),
    "is_symmetric": _symmetric_blocks,
    "block_size": _attribute_of_blocks("block_size"),
    "bits": _attribute_of_blocks("bits"),
    "accuracy_level": _attribute_of_blocks("accuracy_level"),
}
