"""What each option promises, as assertions that a script makes on the quantized model.

`promises.py` decides whether an option is ignored. These say the same of one tensor or node, in
lines that a maintainer can read. They see the quantized `graph`, and its `tensors` by name.
"""

from collections.abc import Callable, Iterator
from typing import Any

import onnx

from quantrepro.generate.small_script import QUANTIZING_WITHOUT
from quantrepro.guest.call_source import QUANTIZED_FILE, literal
from quantrepro.guest.graphs import nodes_within
from quantrepro.guest.inspection.outcome import MULTIPLYING, TYPE_NUMBERS
from quantrepro.guest.options import flat_options
from quantrepro.guest.recipe import Recipe

Assertions = Iterator[tuple[str, str]]
"""For each: the statements that lead up to a condition, with that as their last line, and why."""

_GRAPH = f'graph = onnx.load("{QUANTIZED_FILE}").graph'
_TENSORS = "tensors = {tensor.name: tensor for tensor in graph.initializer}"
_CHANGES = f"""\
def contents():
    graph = onnx.load("{QUANTIZED_FILE}"{{how}}).graph
    return sorted(part.SerializeToString() for part in [*graph.node, *graph.initializer])

with_the_option = contents()
{QUANTIZING_WITHOUT}()
assert contents() != with_the_option, {{message}}"""
_EXTERNAL = "use_external_data_format"


class _Given:
    """The float model and the options, and the parts of the one that the others speak of."""

    def __init__(self, model: onnx.ModelProto, recipe: Recipe) -> None:
        self.graph, self.options = model.graph, flat_options(recipe.options)
        self.shapes = {tensor.name: tensor.dims for tensor in self.graph.initializer}
        products = [node for node in self.graph.node if node.op_type in MULTIPLYING]
        self.products = {
            node.input[1]: node
            for node in products
            if self.shapes.get(node.input[1], ())[1:] and len(self.readers(node.input[1])) == 1
        }
        """Each by the matrix of weights that it alone reads."""
        overridden = self.options.get("TensorQuantOverrides") or ()
        self.weights = [name for name in self.products if name not in overridden]
        inputs = [info.name for info in self.graph.input if info.name not in self.shapes]
        self.activations = [*inputs, *(node.output[0] for node in products)]

    def readers(self, name: str) -> list[str]:
        return [node.op_type for node in self.graph.node if name in node.input]


def option_assertions(model: onnx.ModelProto, recipe: Recipe, option: str) -> Iterator[str]:
    """Yield assertions that all hold where the option works. One of them should fail here."""
    given = _Given(model, recipe)
    if option in _ASSERTIONS and recipe.option_that_must_change_output != option:
        for statements, why in _ASSERTIONS[option](given, given.options.get(option)):
            *before, condition = statements.split("\n")
            first = _GRAPH.replace(
                '")', '", load_external_data=False)' if option == _EXTERNAL else '")'
            )
            tensors = [_TENSORS] if "tensors" in statements else []
            message = literal(f"{option} is ignored: {why}")
            yield "\n".join([first, *tensors, *before, f"assert {condition}, {message}"])
    else:
        how = ", load_external_data=False" if option == _EXTERNAL else ""
        message = literal(f"{option} is ignored: the model is the same without it")
        yield _CHANGES.format(how=how, message=message)


def _array(name: str, part: str) -> str:
    return f"{part} = numpy_helper.to_array(tensors[{literal(f'{name}_{part}')}])\n"


def _typed(names: list[str], quant_type: str) -> Assertions:
    if number := TYPE_NUMBERS.get(quant_type):
        wanted = onnx.TensorProto.DataType.Name(number)
        for name in names:
            found = f"tensors[{literal(f'{name}_zero_point')}].data_type"
            yield f"{found} == TensorProto.{wanted}", f"{name} has another type"


def _centred(name: str, *shares: int) -> str:
    """The middle is that of all the levels, or with a share of 4 that of their reduced half."""
    near = " | ".join(f"(abs(zero_point - ends / {share}) <= 1)" for share in shares)
    return (
        f"{_array(name, 'scale')}{_array(name, 'zero_point')}"
        "ends = np.iinfo(zero_point.dtype).min + np.iinfo(zero_point.dtype).max\n"
        "all_zeros = scale == 1\n"
        f"symmetric = ({near} | all_zeros).all()\n"
    )


def _width(name: str) -> str:
    levels = "2**(8 * zero_point.itemsize) - 1"
    return f"{_array(name, 'scale')}{_array(name, 'zero_point')}width = scale * ({levels})\n"


def _per_channel(given: _Given, on: bool) -> Assertions:
    for name in given.weights:
        shape = given.shapes[name]
        if min(shape if given.products[name].op_type == "MatMul" else shape[:2]) > 1:
            condition, has = ("> 1", "one scale") if on else ("== 1", "many scales")
            yield f"{_array(name, 'scale')}scale.size {condition}", f"{name} has {has}"


def _reduce_range(given: _Given, on: bool) -> Assertions:
    for name in given.weights:
        most = "most = 64 if quantized.dtype == np.int8 else 128\n"
        condition = "abs(quantized.astype(int)).max() <= most"
        yield f"{_array(name, 'quantized')}{most}{condition}", f"{name} uses all eight bits"


def _weight_symmetric(given: _Given, on: bool) -> Assertions:
    for name in given.weights:
        statements = _centred(name, 4 if given.options.get("reduce_range") else 2)
        condition, is_ = ("symmetric", "is not") if on else ("not symmetric", "is still")
        yield statements + condition, f"{name} {is_} symmetric"


def _symmetric_activations(given: _Given, on: bool) -> Assertions:
    for name in given.activations:
        if not {"Relu", "Clip"}.intersection(given.readers(name)):
            yield f"{_centred(name, 2)}symmetric", f"the range of {name} is not symmetric"


def _restricted_asymmetric(given: _Given, on: bool) -> Assertions:
    for name in given.activations:
        condition = "zero_point.dtype != np.uint8 or zero_point in (0, 128)"
        yield _array(name, "zero_point") + condition, f"{name} has a zero point other than 0 or 128"


def _minimum_range(given: _Given, width: float) -> Assertions:
    for name in [*given.activations, *given.weights]:
        yield f"{_width(name)}(width >= 0.9 * {width!r}).all()", f"{name} has a narrower range"


def _left_in_float(is_left: Callable[[onnx.NodeProto, Any], bool]) -> Callable[..., Assertions]:
    def assertions(given: _Given, value: Any) -> Assertions:
        for name, node in given.products.items():
            if is_left(node, value):
                # A Gemm that is left in float may still become a MatMul with transposed weights.
                names = [name, f"{name}_Transposed"] if node.op_type == "Gemm" else [name]
                weights = f"float_weights = {{{', '.join(map(literal, names))}}}\n"
                nodes = (
                    f"products = [n for n in graph.node if n.op_type in {literal(MULTIPLYING)}]\n"
                )
                condition = "any(node.input[1] in float_weights for node in products)"
                yield weights + nodes + condition, f"the {node.op_type} is quantized"

    return assertions


def _kept(*operators: str) -> Callable[..., Assertions]:
    def assertions(given: _Given, on: bool) -> Assertions:
        inputs = {info.name for info in given.graph.input}
        for node in given.graph.node:
            if node.op_type in operators and (node.op_type != "MatMul" or node.input[1] in inputs):
                condition = f"{literal(node.name)} in [node.name for node in graph.node]"
                yield condition, f"the {node.op_type} is gone"

    return assertions


def _subgraphs(given: _Given, on: bool) -> Assertions:
    names = "names = [node.name for n in graph.node for a in n.attribute for node in a.g.node]\n"
    bodies = [attribute.g for node in given.graph.node for attribute in node.attribute]
    constant = {tensor.name for graph in [given.graph, *bodies] for tensor in graph.initializer}
    for node in nodes_within(given.graph.node):
        if node.op_type == "MatMul" and node.input[1] in constant:
            yield f"{names}{literal(node.name)} not in names", "a subgraph's MatMul stays in float"


def _pairs_on_weights(given: _Given, on: bool) -> Assertions:
    return ((f"{literal(n)} in tensors", f"{n} is stored as integers") for n in given.weights)


def _dedicated_pairs(given: _Given, on: bool) -> Assertions:
    statements = (
        'quantized = {n.output[0] for n in graph.node if n.op_type == "QuantizeLinear"}\n'
        "pairs = [n.output[0] for n in graph.node if n.input and n.input[0] in quantized]\n"
        f"products = [n for n in graph.node if n.op_type in {literal(MULTIPLYING)}]\n"
        "all(sum(pair in n.input for n in products) <= 1 for pair in pairs)"
    )
    yield statements, "two nodes share one pair"


def _outputs_left_in_float(given: _Given, operators: list[str]) -> Assertions:
    makers = {name: node.op_type for node in given.graph.node for name in node.output}
    for name in (info.name for info in given.graph.output):
        if makers.get(name) in operators and not given.readers(name):
            last = f"[last] = [node for node in graph.node if {literal(name)} in node.output]\n"
            condition = 'last.op_type != "DequantizeLinear"'
            yield last + condition, f"the output of {makers[name]} is quantized"


def _every_node(which: str, condition: str, why: str) -> Assertions:
    nodes = f"nodes = [node for node in graph.node if {which}]\n"
    yield f"{nodes}all({condition} for node in nodes)", why


def _contrib_pairs(given: _Given, on: bool) -> Assertions:
    which = 'node.op_type in ("QuantizeLinear", "DequantizeLinear")'
    return _every_node(which, "node.domain", "a pair is of the standard domain")


def _format(given: _Given, name: str) -> Assertions:
    fused = 'node.op_type.startswith(("QLinear", "QGemm", "MatMulNBits"))'
    yield f"not any({fused} for node in graph.node)", "the model has a quantized operator"


def _of_blocks(attribute: str) -> Callable[..., Assertions]:
    def assertions(given: _Given, value: int) -> Assertions:
        condition = f'{{a.name: a.i for a in node.attribute}}.get("{attribute}", 0) == {value!r}'
        return _every_node(_BLOCKS, condition, f"MatMulNBits has another {attribute}")

    return assertions


def _symmetric_blocks(given: _Given, on: bool) -> Assertions:
    condition, has = ("not any(node.input[3:4])", "") if on else ("any(node.input[3:4])", "no ")
    return _every_node(_BLOCKS, condition, f"MatMulNBits has {has}zero points")


def _channel_axes(given: _Given, axes: dict[str, int]) -> Assertions:
    for name in given.weights:
        if given.products[name].op_type == "MatMul" and "MatMul" in axes:
            rank, scale = len(given.shapes[name]), literal(f"{name}_scale")
            nodes = f"nodes = [node for node in graph.node if {scale} in node.input]\n"
            found = 'axes = [a.i for node in nodes for a in node.attribute if a.name == "axis"]\n'
            condition = f"all(axis % {rank} == {axes['MatMul'] % rank} for axis in axes)"
            yield nodes + found + condition, f"the scales of {name} lie along another axis"


def _overrides(given: _Given, overrides: dict[str, list[dict[str, Any]]]) -> Assertions:
    for name, (asked, *_) in overrides.items():
        yield from _typed([name], asked.get("quant_type", ""))
        if asked.get("symmetric"):
            yield f"{_centred(name, 2, 4)}symmetric", f"{name} is not symmetric"
        if "rmax" in asked:
            condition = f"(width > 0.45 * {literal(asked['rmax'])}).all()"
            yield _width(name) + condition, f"{name} does not get its rmax"


def _external_data(given: _Given, on: bool) -> Assertions:
    condition = "all(len(tensor.raw_data) <= 2048 for tensor in graph.initializer)"
    yield condition, "weights stay in the model's file"


_BLOCKS = 'node.op_type == "MatMulNBits"'
_ASSERTIONS: dict[str, Callable[[_Given, Any], Assertions]] = {
    "quant_format": _format,
    "weight_type": lambda given, name: _typed(given.weights, name),
    "activation_type": lambda given, name: _typed(given.activations, name),
    "per_channel": _per_channel,
    "reduce_range": _reduce_range,
    "nodes_to_exclude": _left_in_float(lambda node, names: node.name in names),
    "nodes_to_quantize": _left_in_float(lambda node, names: node.name not in names),
    "op_types_to_quantize": _left_in_float(lambda node, types: node.op_type not in types),
    _EXTERNAL: _external_data,
    "WeightSymmetric": _weight_symmetric,
    "ActivationSymmetric": _symmetric_activations,
    "CalibTensorRangeSymmetric": _symmetric_activations,
    "ActivationRestrictedAsymmetric": _restricted_asymmetric,
    "MinimumRealRange": _minimum_range,
    "MatMulConstBOnly": _kept("MatMul"),
    "EnableSubgraph": _subgraphs,
    "AddQDQPairToWeight": _pairs_on_weights,
    "DedicatedQDQPair": _dedicated_pairs,
    "OpTypesToExcludeOutputQuantization": _outputs_left_in_float,
    "QDQKeepRemovableActivations": _kept("Relu", "Clip"),
    "UseQDQContribOps": _contrib_pairs,
    "QDQOpTypePerChannelSupportToAxis": _channel_axes,
    "TensorQuantOverrides": _overrides,
    "is_symmetric": _symmetric_blocks,
    **{name: _of_blocks(name) for name in ("block_size", "bits", "accuracy_level")},
}
"""Of any other option, the script asserts that the model is another without it."""
