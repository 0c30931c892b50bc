"""What quantized operators mean, computed with numpy and float kernels.

If a piece is right by this and wrong in ORT, a kernel is at fault and not whoever wrote the graph.
"""

from __future__ import annotations

from copy import deepcopy
from typing import Any, Mapping, Sequence

from quantrepro.guest.graphs import Array, initializers_within, nodes_within, subgraphs_of
from quantrepro.guest.numbers.dequantizing import dequantized, spread_over
from quantrepro.guest.numbers.network import INT8, Network, Node, Piece, attributes_of
from quantrepro.guest.numbers.operators import (
    GIVES_SUMS,
    SIGNATURES,
    Operand,
    float_operator,
    operands,
    rounded_result,
)
from quantrepro.guest.numbers.pairing import WEIGHTED
from quantrepro.guest.numbers.rounding import (
    Grid,
    NarrowFloat,
    OwnRange,
    rounding_to,
    type_of_levels,
)

_IN_ORTS_DOMAIN = ("Attention", "EmbedLayerNormalization")
_NOT_OF_THE_FLOAT_OPERATOR = ("channels_last", "opset")
_TYPES_OF_RESULTS = {1: "float32", 10: "float16"}


def without_signs(network: Network, piece: Piece) -> tuple[Piece, dict[str, Array]] | None:
    """Return a piece and its weights with uint8 for int8, which means the same.

    It is `None` if the piece has no int8 weight or zero point, or multiplies nothing.
    """
    from onnx import numpy_helper

    nodes = [deepcopy(node) if any(subgraphs_of(node)) else node for node in piece.nodes]
    inner = nodes_within(nodes)
    if not any(WEIGHTED.search(node.op_type) for node in [*nodes, *inner]):
        return None
    held = [tensor for tensor in initializers_within(nodes) if tensor.data_type == INT8]
    for tensor in (each for each in held if not each.external_data):
        tensor.CopyFrom(
            numpy_helper.from_array(shifted(numpy_helper.to_array(tensor)), tensor.name)
        )
    signed = [
        n for n in piece.weights if n in network.weights and network.weights[n].data_type == INT8
    ]
    weights = {name: shifted(network.array(name)) for name in signed}
    return (piece._replace(nodes=nodes), weights) if weights or held else None


def shifted(levels: Array) -> Array:
    """Return int8 levels as uint8, or the other way round."""
    import numpy as np

    signed = levels.dtype.kind == "i"
    return np.asarray(levels.astype(int) + (128 if signed else -128), "u1" if signed else "i1")


def saturates(network: Network) -> bool:
    """Whether this release, on this CPU, cuts sums of uint8 × int8 products to 16 bits."""
    import numpy as np
    from onnx import helper

    feeds = [{"a": np.full((2, 8), 255, np.uint8), "b": np.full((8, 2), 127, np.int8)}]
    product = Piece([helper.make_node("MatMulInteger", ["a", "b"], ["c"])], ["a", "b"], [], ["c"])
    return bool((network.run(product, feeds)[0] != 8 * 255 * 127).any())


def meaning_of(network: Network, node: Node, known: Mapping[str, Any]) -> list[Any] | None:
    """Return the outputs of the float operator on the real inputs, rounded as the node says."""
    import numpy as np

    kind, attributes, inputs = node.op_type, attributes_of(node), []
    if kind not in SIGNATURES or attributes.get("channels_last"):
        return None
    for number, operand in enumerate(given := operands(node)):
        if operand.quantized and operand.values:
            if (numbers := dequantized(network, node, number, known)) is None:
                return None
            inputs.append(numbers.astype(np.float32))
        else:
            inputs.append(known.get(operand.values))
    if SIGNATURES[kind].rounds_input:
        inputs[0] = OwnRange().rounded(inputs[0])
    if kind in ("QLinearConv", "QGemm") and inputs[2] is not None:
        step = known[given[0].scale].ravel() * known[given[1].scale].ravel()
        inputs[2] = np.float32(inputs[2] * step * attributes.get("alpha", 1))
    results = _by_float_operator(network, node, inputs)
    if result := rounded_result(node):
        levels = _levels(network, node, result, results[0], known)
        return None if levels is None else [levels]
    if kind in GIVES_SUMS:
        return [np.rint(results[0]).astype(np.int32)]
    scales = [known[each.scale].dtype for each in given if each.scale]
    dtype = _TYPES_OF_RESULTS.get(attributes.get("output_dtype", 0), scales[-1])
    return [results[0].astype(dtype), *results[1:]]


def _levels(
    network: Network, node: Node, result: Operand, real: Any, known: Mapping[str, Any]
) -> Any:
    """Round a node's result. Levels of a type that numpy lacks come in a wider one."""
    import numpy as np

    attributes = attributes_of(node)
    along = real, attributes.get("axis", 1), attributes.get("block_size", 0)
    ratio = np.asarray(real / spread_over(known[result.scale], *along))
    rounding = rounding_to(type_of_levels(network, result.values), 1)
    if isinstance(rounding, NarrowFloat):
        beyond = abs(ratio) > rounding.largest + rounding.steps(ratio) / 2
        return np.where(
            beyond & (not attributes.get("saturate", 1)), np.nan, rounding.rounded(ratio)
        )
    if not isinstance(rounding, Grid):
        return None
    zero = spread_over(known[result.zero], *along) if result.zero else 0
    dtype = f"{'i' if rounding.signed else 'u'}{max(1, rounding.bits // 8)}"
    return np.asarray(np.clip(np.rint(ratio) + zero, *rounding.ends), dtype)


def _by_float_operator(network: Network, node: Node, inputs: Sequence[Any]) -> list[Any]:
    import numpy as np
    from onnx import helper

    operator, attributes = float_operator(node), attributes_of(node)
    inputs = [x.astype("f") if x is not None and x.dtype.kind == "f" else x for x in inputs]
    if operator == "Identity":
        return [inputs[0]]
    if operator == "MatMul":
        return [sum((bias for bias in inputs[2:] if bias is not None), inputs[0] @ inputs[1])]
    if operator == "Gather":
        return [np.take(inputs[0], inputs[1], attributes.get("gather_axis", 0))]
    feeds = {f"input{n}": np.asarray(x) for n, x in enumerate(inputs) if x is not None}
    last = max(n for n, value in enumerate(inputs) if value is not None)
    names = [f"input{n}" if f"input{n}" in feeds else "" for n in range(last + 1)]
    outputs = [f"output{n}" if name else "" for n, name in enumerate(node.output)]
    own = {key: v for key, v in attributes.items() if key not in _NOT_OF_THE_FLOAT_OPERATOR}
    domain = node.domain if operator in _IN_ORTS_DOMAIN else ""
    plain = helper.make_node(operator, names, outputs, domain=domain, **own)
    piece = Piece([plain], list(feeds), [], list(filter(None, outputs)))
    return network.load(piece, [feeds], shaped=True)([feeds])[0]
