"""The form of a node: its attributes, inputs and outputs, less sizes and other mere detail."""

from collections.abc import Hashable
from typing import NamedTuple

import onnx
from onnx import helper, numpy_helper

Form = dict[str, Hashable]


class _Weights(NamedTuple):
    rank: int
    """Up to 3."""
    leading_ones: bool
    trailing_one: bool
    adds_axes: bool
    """Whether they have more axes than the model's inputs, as broadcasting allows."""


def form_of(node: onnx.NodeProto, graph: onnx.GraphProto) -> Form:
    """Two nodes of one form probably take the same path through a quantizer."""
    form: Form = {"inputs": len(node.input), "outputs": len(node.output)}
    for attribute in node.attribute:
        form[attribute.name] = _coarse(helper.get_attribute_value(attribute))
    if "strides" in form and "kernel_shape" in form:
        lists = {attribute.name: attribute.ints for attribute in node.attribute}
        form["skips values"] = min(lists["strides"]) > max(lists["kernel_shape"])
    stored = {tensor.name: tensor for tensor in graph.initializer}
    input_rank = max((len(each.type.tensor_type.shape.dim) for each in graph.input), default=0)
    for place, name in enumerate(node.input):
        if name:
            form[f"input {place}"] = "stored" if name in stored else "computed"
        if name in stored:
            form[f"constant {place}"] = _of_constant(stored[name], input_rank)
    return form


def has_weights(form: Form) -> bool:
    return any(isinstance(value, _Weights) for value in form.values())


def _of_constant(tensor: onnx.TensorProto, input_rank: int) -> Hashable:
    """Of weights it is the shape that counts, and of other constants the value."""
    if not tensor.name.startswith("w"):
        return _coarse(numpy_helper.to_array(tensor).tolist())
    sizes = list(tensor.dims)
    leading_ones = {*(sizes[:-2] or sizes[:1])} == {1}
    return _Weights(min(len(sizes), 3), leading_ones, sizes[-1:] == [1], len(sizes) > input_rank)


def _coarse(value: object) -> Hashable:
    """Whole numbers differ if negative, 0, 1 or more, and lists by their least and largest."""
    if isinstance(value, list):
        ends = (min(value), max(value)) if value and isinstance(value[0], int | float) else (0, 0)
        return ends[0] < 0, ends[1] > 1
    if isinstance(value, int):
        return max(-1, min(value, 2))
    assert isinstance(value, Hashable)
    return value
