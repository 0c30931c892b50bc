"""The assertion of a script for an ignored option: what the option promises, where it is broken.

`promises.py` finds the breach. This says the same in lines that a maintainer can read.
"""

from typing import Any

import onnx

from quantrepro.generate.small_script import QUANTIZING_WITHOUT
from quantrepro.generate.source import long_literal
from quantrepro.guest.call_source import QUANTIZED_FILE, literal
from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.models import MULTIPLYING, TYPE_NUMBERS
from quantrepro.guest.options import flat_options
from quantrepro.guest.recipe import Recipe
from quantrepro.judge.flaws import Breach, IgnoredOption

_TENSORS = "tensors = {{tensor.name: tensor for tensor in graph.initializer}}\n"
_SCALE = "scale = numpy_helper.to_array(tensors[{scale}])\n"
_ZERO_POINT = "zero_point = numpy_helper.to_array(tensors[{zero_point}])\n"
_TYPE = _TENSORS + "tensors[{zero_point}].data_type == TensorProto.{type}"
_SYMMETRY = f"""{_TENSORS}{_SCALE}{_ZERO_POINT}\
ends = np.iinfo(zero_point.dtype).min + np.iinfo(zero_point.dtype).max
symmetric = {{near_middle}} | (scale == 1)  # zeros get a scale of 1
"""
_WIDTH = _TENSORS + _SCALE + _ZERO_POINT + "width = scale * (256**zero_point.itemsize - 1)\n"
_PRODUCTS = f"products = [node for node in graph.node if node.op_type in {literal(MULTIPLYING)}]\n"
_STAYS = "{node} in [node.name for node in graph.node]"
_IN_FLOAT = """\
[last] = [node for node in graph.node if {place} in node.output]
last.op_type != "DequantizeLinear\""""
_BLOCKS = 'blocks = [node for node in graph.node if node.op_type == "MatMulNBits"]\n'
_CHANGES = f"""\
with_it = sorted(part.SerializeToString() for part in [*graph.node, *graph.initializer])
{QUANTIZING_WITHOUT}({{reader}})
{{load}}
with_it != sorted(part.SerializeToString() for part in [*graph.node, *graph.initializer])"""

_STATEMENTS = {
    Breach.SAME_WITHOUT: _CHANGES,
    Breach.NOT_READ: _CHANGES,
    Breach.WEIGHT_TYPE: _TYPE,
    Breach.ACTIVATION_TYPE: _TYPE,
    Breach.MANY_SCALES: _TENSORS + _SCALE + "scale.size == 1",
    Breach.ONE_SCALE: _TENSORS + _SCALE + "scale.size > 1",
    Breach.ALL_EIGHT_BITS: _TENSORS
    + "levels = numpy_helper.to_array(tensors[{quantized}])\n"
    + "abs(levels.astype(int)).max() <= (64 if levels.dtype == np.int8 else 128)",
    Breach.ASYMMETRIC_WEIGHTS: _SYMMETRY + "symmetric.all()",
    Breach.SYMMETRIC_WEIGHTS: _SYMMETRY + "not symmetric.all()",
    Breach.ASYMMETRIC_ACTIVATION: _SYMMETRY + "symmetric.all()",
    Breach.ASYMMETRIC_CALIBRATION: _SYMMETRY + "symmetric.all()",
    Breach.UNRESTRICTED_ZERO_POINT: _TENSORS + _ZERO_POINT + "zero_point in (0, 128)",
    Breach.NARROW_ACTIVATION: _WIDTH + "(width >= 0.9 * {value}).all()",
    Breach.NARROW_WEIGHT: _WIDTH + "(width >= 0.9 * {value}).all()",
    Breach.QUANTIZED_ANYWAY: _PRODUCTS + "any(node.input[1] in {weights} for node in products)",
    Breach.TWO_ACTIVATIONS: _STAYS,
    Breach.SUBGRAPH_IN_FLOAT: "bodies = [a.g for node in graph.node for a in node.attribute]\n"
    + "{node} not in [node.name for body in bodies for node in body.node]",
    Breach.INTEGER_WEIGHTS: _TENSORS + "{place} in tensors",
    Breach.SHARED_PAIR: _PRODUCTS + "sum({place} in node.input for node in products) <= 1",
    Breach.PRODUCT_OUTPUT: _IN_FLOAT,
    Breach.OTHER_OUTPUT: _IN_FLOAT,
    Breach.ACTIVATION_REMOVED: _STAYS,
    Breach.STANDARD_DOMAIN: "all(node.domain for node in graph.node if node.op_type == {detail})",
    Breach.OTHER_AXIS: "nodes = [node for node in graph.node if {scale} in node.input]\n"
    + 'axes = [each.i for node in nodes for each in node.attribute if each.name == "axis"]\n'
    + 'all((axis - {value}["MatMul"]) % {rank} == 0 for axis in axes)',
    Breach.INTERNAL_WEIGHTS: "all(len(tensor.raw_data) <= 2048 for tensor in graph.initializer)",
    Breach.BLOCK_ATTRIBUTE: _BLOCKS
    + "attributes = [{{each.name: each.i for each in node.attribute}} for node in blocks]\n"
    + "all(each.get({detail}, 0) == {value} for each in attributes)",
    Breach.ZERO_POINTS: _BLOCKS + "not any(name for node in blocks for name in node.input[3:4])",
    Breach.NO_ZERO_POINTS: _BLOCKS + "all(any(node.input[3:4]) for node in blocks)",
    Breach.QUANTIZED_OPERATOR: "{place} not in [node.op_type for node in graph.node]",
}
"""Statements that see the quantized `graph`. The last line of each is what must be true."""
_OF_OVERRIDES = {
    "quant_type": _TYPE,
    "symmetric": _SYMMETRY + "symmetric.all()",
    "rmax": _WIDTH + "(width > 0.45 * {value}).all()",
}
_OVERRIDES = (Breach.WEIGHT_OVERRIDE, Breach.ACTIVATION_OVERRIDE)


def option_assertion(ignored: IgnoredOption, model: onnx.ModelProto, recipe: Recipe) -> str:
    """Return statements that read quantized.onnx, which `recipe` made of `model`."""
    options = flat_options(recipe.options)
    value, middles = options.get(ignored.option), [2]
    if ignored.breach in _OVERRIDES:
        assert value
        statements, middles = _OF_OVERRIDES[ignored.detail], [2, 4]
        value = value[ignored.place][0][ignored.detail]
    else:
        statements = _STATEMENTS[ignored.breach]
        middles = [4] if ignored.reader and options.get("reduce_range") else middles
    inner = ", load_external_data=False" if ignored.option == "use_external_data_format" else ""
    load = f'graph = onnx.load("{QUANTIZED_FILE}"{inner}).graph'
    *before, condition = statements.format(
        **{key: literal(each) for key, each in _facts(ignored, model).items()},
        value=literal(value),
        type=onnx.TensorProto.DataType.Name(TYPE_NUMBERS.get(str(value), 0)),
        near_middle=" | ".join(f"(abs(zero_point - ends / {n}) <= 1)" for n in middles),
        reader="Reader()" if recipe.transform.calibrates else "",
        load=load,
    ).split("\n")
    bug = f"bug = ({long_literal(str(ignored))})"
    return "\n".join([load, *before, bug, f"assert {condition}, bug"])


def _facts(ignored: IgnoredOption, model: onnx.ModelProto) -> dict[str, Any]:
    """Return what is known of the place of a breach, and the names that ORT gives its parts."""
    place = ignored.place
    node = next((n for n in nodes_of(model.graph) if place in n.output), onnx.NodeProto())
    # A Gemm that is left in float may still become a MatMul with transposed weights.
    endings = ["", "_Transposed"] if node.op_type == "Gemm" else [""]
    return {
        **{part: f"{place}_{part}" for part in ("scale", "zero_point", "quantized")},
        "place": place,
        "detail": ignored.detail,
        "node": node.name,
        "weights": [name + ending for name in node.input[1:2] for ending in endings],
        "rank": next((len(t.dims) for t in model.graph.initializer if t.name == place), 0),
    }
